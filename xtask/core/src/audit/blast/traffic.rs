//! Sets of protocols and ports.

use std::fmt;

// IANA's protocol numbers. ICMP has one for each version of IP.
const ICMP: [u32; 2] = [1, 58];
const TCP: u32 = 6;
const UDP: u32 = 17;
const PORTS: u32 = 1 << 16;
const END: u32 = 256 * PORTS;

/// A set of protocols and ports, held as the sorted bounds of half-open ranges of `protocol × 65,536 + port`. ICMP's
/// type and code make its port.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Traffic(Vec<u32>);

impl Traffic {
    pub(super) fn all() -> Self {
        Self(vec![0, END])
    }

    pub(super) fn tcp() -> Self {
        Self(vec![TCP * PORTS, (TCP + 1) * PORTS])
    }

    pub(super) fn port(port: u16) -> Self {
        let one = |protocol| [0, 1].map(|end| protocol * PORTS + u32::from(port) + end);
        Self([one(TCP), one(UDP)].concat())
    }

    /// What a rule names, unless its protocol is none that EC2 has.
    pub(super) fn of_rule(protocol: &str, ports: Option<(i32, i32)>) -> Option<Self> {
        let protocol = match protocol.to_lowercase().as_str() {
            "-1" | "all" => return Some(Self::all()),
            "tcp" => TCP,
            "udp" => UDP,
            "icmp" => ICMP[0],
            "icmpv6" => ICMP[1],
            number => number.parse::<u8>().ok()?.into(),
        };
        let given = |it: i32, most: u32| u32::try_from(it).ok().map(|it| it.min(most));
        let (first, last) = match (protocol, ports) {
            (TCP | UDP, Some((from, to))) => (
                given(from, PORTS - 1).unwrap_or(0),
                given(to, PORTS - 1).unwrap_or(PORTS - 1),
            ),
            (_, Some((kind, code))) if ICMP.contains(&protocol) && kind >= 0 => {
                let (kind, code) = (given(kind, 255)? << 8, given(code, 255));
                (kind + code.unwrap_or(0), kind + code.unwrap_or(255))
            }
            _ => (0, PORTS - 1),
        };
        (first <= last).then(|| Self(vec![protocol * PORTS + first, protocol * PORTS + last + 1]))
    }

    /// Whether it holds no traffic.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether it holds this port of the protocol with this number.
    pub fn contains(&self, protocol: u8, port: u16) -> bool {
        self.has(u32::from(protocol) * PORTS + u32::from(port))
    }

    pub(super) fn and(&self, other: &Self) -> Self {
        self.combine(other, |a, b| a && b)
    }

    pub(super) fn or(&self, other: &Self) -> Self {
        self.combine(other, |a, b| a || b)
    }

    pub(super) fn without(&self, other: &Self) -> Self {
        self.combine(other, |a, b| a && !b)
    }

    fn has(&self, point: u32) -> bool {
        self.0.partition_point(|bound| *bound <= point) % 2 == 1
    }

    fn combine(&self, other: &Self, keep: fn(bool, bool) -> bool) -> Self {
        let mut bounds = [self.0.as_slice(), &other.0].concat();
        bounds.sort_unstable();
        let mut inside = false;
        bounds.retain(|&at| {
            let now = keep(self.has(at), other.has(at));
            std::mem::replace(&mut inside, now) != now
        });
        Self(bounds)
    }
}

impl fmt::Display for Traffic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if *self == Self::all() {
            return f.write_str("all traffic");
        }
        if self.has(END - 1) && self.has(0) {
            return write!(f, "all traffic but {}", Self::all().without(self));
        }
        let mut parts = Vec::new();
        for range in self.0.chunks(2) {
            for protocol in range[0] / PORTS..=(range[1] - 1) / PORTS {
                let first = range[0].saturating_sub(protocol * PORTS);
                let last = (range[1] - 1 - protocol * PORTS).min(PORTS - 1);
                let name = match protocol {
                    TCP => "tcp".into(),
                    UDP => "udp".into(),
                    _ if ICMP.contains(&protocol) => "icmp".into(),
                    _ => format!("protocol {protocol}"),
                };
                parts.push(match (protocol, last - first + 1) {
                    (TCP | UDP, 1) => format!("{name}/{first}"),
                    (TCP | UDP, ..PORTS) => format!("{name}/{first}-{last}"),
                    _ => name,
                });
            }
        }
        parts.dedup();
        f.write_str(&super::path::first_few(&parts))
    }
}

impl serde::Serialize for Traffic {
    fn serialize<S: serde::Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        output.collect_str(self)
    }
}
