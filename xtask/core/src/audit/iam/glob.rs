//! IAM's wildcards, compared with each other as well as with plain text.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Token {
    Char(char),
    /// `?`
    One,
    /// `*`
    Many,
    /// `*` in one of an ARN's first five fields, where it stops at a colon.
    Field,
}

impl Token {
    fn repeats(self) -> bool {
        matches!(self, Self::Many | Self::Field)
    }

    /// Whether it accepts every character that `other` does.
    fn absorbs(self, other: Self) -> bool {
        match (self, other) {
            (Self::Many, _) | (Self::One, Self::Char(_) | Self::One) => true,
            (Self::Field, Self::Char(it)) => it != ':',
            _ => self == other,
        }
    }

    /// A character that both accept.
    fn shared(self, other: Self) -> Option<char> {
        let it = match (self, other) {
            (Self::Char(it), _) | (_, Self::Char(it)) => it,
            _ => '~',
        };
        (self.absorbs(Self::Char(it)) && other.absorbs(Self::Char(it))).then_some(it)
    }
}

/// A pattern with IAM's wildcards.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Glob(Vec<Token>);

impl Glob {
    pub(super) fn new(pattern: &str) -> Self {
        let token = |it| match it {
            '*' => Token::Many,
            '?' => Token::One,
            _ => Token::Char(it),
        };
        let mut tokens = Vec::with_capacity(pattern.len());
        tokens.extend(pattern.chars().map(token));
        Self(tokens)
    }

    pub(super) fn literal(text: &str) -> Self {
        Self(text.chars().map(Token::Char).collect())
    }

    pub(super) fn push(&mut self, more: Self) {
        self.0.extend(more.0);
    }

    pub(super) fn colons(&self) -> usize {
        self.0.iter().filter(|it| **it == Token::Char(':')).count()
    }

    pub(super) fn is_open_ended(&self) -> bool {
        self.0.last() == Some(&Token::Many)
    }

    /// The pattern, read field by field. IAM fills the fields that an ARN leaves out with wildcards.
    pub(super) fn as_arn(&self) -> Self {
        if self.colons() == 0 {
            return self.clone();
        }
        let mut arn = self.clone();
        for _ in self.colons()..5 {
            arn.push(Self::new(":*"));
        }
        let mut field = 0;
        for token in &mut arn.0 {
            match token {
                Token::Char(':') => field += 1,
                Token::Many if field < 5 => *token = Token::Field,
                _ => {}
            }
        }
        arn
    }

    /// True only if this matches all that `other` does. Exact when `other` is literal.
    pub(super) fn covers(&self, other: &Self) -> bool {
        if self.differs_in_prefix(other) {
            return false;
        }
        let prefix = self.shared_prefix(other);
        let (ours, theirs) = (&self.0[prefix..], &other.0[prefix..]);
        let mut reached = vec![false; theirs.len() + 1];
        let mut next = reached.clone();
        reached[0] = true;
        for token in ours {
            next[0] = token.repeats() && reached[0];
            for (at, theirs) in theirs.iter().enumerate() {
                next[at + 1] = if token.repeats() {
                    reached[at + 1] || (next[at] && token.absorbs(*theirs))
                } else {
                    reached[at] && token.absorbs(*theirs)
                };
            }
            std::mem::swap(&mut reached, &mut next);
        }
        reached[theirs.len()]
    }

    /// Some text that both match, if there is any.
    pub(super) fn common(&self, other: &Self) -> Option<Self> {
        if self.differs_in_prefix(other) {
            return None;
        }
        let prefix = self.shared_prefix(other);
        let (ours, theirs) = (&self.0[prefix..], &other.0[prefix..]);
        let width = theirs.len() + 1;
        let mut came_from = vec![None; (ours.len() + 1) * width];
        came_from[0] = Some((0, None));
        for at in 0..came_from.len() {
            if came_from[at].is_none() {
                continue;
            }
            let (a, b) = (ours.get(at / width), theirs.get(at % width));
            if let (Some(a), Some(b)) = (a, b)
                && let Some(it) = a.shared(*b)
            {
                // Two stars take one character between them, so that the example has no empty name.
                let both = a.repeats() && b.repeats();
                let step = |token: &Token| usize::from(both || !token.repeats());
                came_from[at + step(a) * width + step(b)].get_or_insert((at, Some(it)));
            }
            for (token, step) in [(a, width), (b, 1)] {
                if token.is_some_and(|it| it.repeats()) {
                    came_from[at + step].get_or_insert((at, None));
                }
            }
        }
        let (mut at, mut text) = (came_from.len() - 1, Vec::new());
        while at != 0 {
            let (before, taken) = came_from[at]?;
            text.extend(taken.map(Token::Char));
            at = before;
        }
        text.extend(self.0[..prefix].iter().rev());
        text.reverse();
        Some(Self(text))
    }

    /// Whether the two differ before either's first wildcard. Most pairs do, and need no table.
    pub(super) fn differs_in_prefix(&self, other: &Self) -> bool {
        let at = self.shared_prefix(other);
        let next = (self.0.get(at), other.0.get(at));
        matches!(next, (Some(Token::Char(_)), Some(Token::Char(_))))
    }

    /// How many plain characters both begin with.
    fn shared_prefix(&self, other: &Self) -> usize {
        let pairs = self.0.iter().zip(&other.0);
        pairs
            .take_while(|(a, b)| a == b && matches!(a, Token::Char(_)))
            .count()
    }
}

impl fmt::Display for Glob {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|token| match token {
            Token::Char(it) => write!(f, "{it}"),
            Token::One => f.write_str("?"),
            Token::Many | Token::Field => f.write_str("*"),
        })
    }
}
