//! How much of one manager an owner, or a sandbox, may occupy at once.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use tokio::sync::Notify;

use super::rates::lock;

#[derive(Clone, Default)]
pub struct Seats(Arc<Room>);

#[derive(Default)]
struct Room {
    taken: Mutex<HashMap<String, u32>>,
    freed: Notify,
}

/// Given back when it is dropped.
pub struct Seat {
    seats: Seats,
    holder: String,
    width: u32,
}

impl Seats {
    pub fn take(&self, holder: &str, each: u32, all: u32) -> Option<Seat> {
        self.take_wide(1, holder, each, all)
    }

    fn take_wide(&self, width: u32, holder: &str, each: u32, all: u32) -> Option<Seat> {
        let mut taken = lock(&self.0.taken);
        let own = taken.get(holder).copied().unwrap_or(0) + width;
        (own <= each && taken.values().sum::<u32>() + width <= all).then(|| {
            taken.insert(holder.into(), own);
            Seat {
                seats: self.clone(),
                holder: holder.into(),
                width,
            }
        })
    }

    pub async fn wait_for(&self, holder: &str, each: u32, all: u32) -> Seat {
        self.wait_for_wide(1, holder, each, all).await
    }

    /// One that counts as `width` seats.
    pub async fn wait_for_wide(&self, width: u32, holder: &str, each: u32, all: u32) -> Seat {
        self.until(|| self.take_wide(width, holder, each, all))
            .await
    }

    pub async fn emptied(&self) {
        self.until(|| lock(&self.0.taken).is_empty().then_some(()))
            .await;
    }

    async fn until<T>(&self, attempt: impl Fn() -> Option<T>) -> T {
        loop {
            let freed = self.0.freed.notified();
            match attempt() {
                Some(result) => return result,
                None => freed.await,
            }
        }
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        let room = &self.seats.0;
        let mut taken = lock(&room.taken);
        if let Some((holder, own)) = taken.remove_entry(&self.holder)
            && own > self.width
        {
            taken.insert(holder, own - self.width);
        }
        room.freed.notify_waiters();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn each_gets_a_share_and_all_together_no_more_than_the_whole() {
        let seats = Seats::default();
        let mut held: Vec<_> = ["a", "a", "a", "b", "b"]
            .map(|it| seats.take(it, 2, 3))
            .into();
        let given: Vec<_> = held.iter().map(Option::is_some).collect();
        assert_eq!(given, [true, true, false, true, false]);
        let (seat, ()) = tokio::join!(seats.wait_for("b", 2, 3), async { held.clear() });
        tokio::join!(seats.emptied(), async { drop(seat) });
    }
}
