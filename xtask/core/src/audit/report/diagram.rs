//! The blast radius as a picture for the HTML page: two positions, and five things that each does or does not reach.

use super::escape::markup;
use crate::audit::blast::{Area, Certainty, Path, Radius, Reach};
use crate::model::checks::PathKind;

const TILE: usize = 170;
const GAP: usize = 12;
/// Where the first tile starts.
const LEFT: usize = 180;
const ROW: usize = 150;

struct Tile {
    title: &'static str,
    holds: fn(PathKind) -> bool,
    /// The page's class for it, when it is reached.
    tone: &'static str,
    reached: &'static str,
    closed: &'static str,
}

const TILES: [Tile; 5] = [
    Tile {
        title: "Other sandboxes",
        holds: |it| it.area() == Area::Sandboxes,
        tone: "fail",
        reached: "reached",
        closed: "none",
    },
    Tile {
        title: "Your other systems",
        holds: |it| matches!(it, PathKind::Instance | PathKind::PrivateNetwork),
        tone: "unknown",
        reached: "reached",
        closed: "none",
    },
    Tile {
        title: "Your AWS account",
        holds: |it| matches!(it, PathKind::Permission | PathKind::Role),
        tone: "fail",
        reached: "has rights",
        closed: "no rights",
    },
    Tile {
        title: "The internet",
        holds: |it| it == PathKind::Internet,
        tone: "unknown",
        reached: "reached",
        closed: "closed",
    },
    Tile {
        title: "Other ways out",
        holds: |it| it.area() == Area::Channels,
        tone: "unknown",
        reached: "open",
        closed: "closed",
    },
];

/// Markup for a `<figure>`. It takes its colours from the page.
pub fn diagram(radius: &Radius) -> String {
    let rows = [
        ("Code in", "the container", &radius.container),
        ("After an escape:", "root on the host", &radius.host_root),
    ];
    let (width, height) = (
        LEFT + TILES.len() * (TILE + GAP) - GAP + 2,
        rows.len() * ROW - 10,
    );
    let mut page = format!(
        r#"<svg class="radius" viewBox="0 0 {width} {height}" role="img" aria-label="Other sandboxes reached: {} from the container, {} as root on the host">"#,
        radius.container.sandboxes, radius.host_root.sandboxes
    );
    for (index, (first, second, reach)) in rows.into_iter().enumerate() {
        let end = LEFT + (TILES.len() - 1) * (TILE + GAP) + TILE / 2;
        page += &format!(
            r#"<g transform="translate(1 {})"><path class="rail" d="M150 16H{end}"/><rect class="origin" width="150" height="128" rx="8"/>
<text x="75" y="58" class="who">{first}</text><text x="75" y="80" class="who">{second}</text>"#,
            index * ROW + 1
        );
        for (column, tile) in TILES.iter().enumerate() {
            page += &tile.draw(LEFT + column * (TILE + GAP), reach, radius);
        }
        page += "</g>";
    }
    page += "</svg><figcaption>";
    for (first, second, reach) in rows {
        let item = |path: &Path| {
            format!(
                "<li><code>{}</code> {}. To close it, {}.</li>",
                path.kind,
                markup(&path.describe()),
                markup(&path.closed_by)
            )
        };
        let items: String = reach.paths.iter().map(item).collect();
        page += &format!(
            "<details><summary>{first} {second}: every path ({})</summary><ul>{items}</ul></details>",
            reach.paths.len()
        );
    }
    page + &format!(
        r#"<p class="aside">What a compromise of one sandbox reaches, worked out from configuration. A dashed line could not be decided, and counts as open.</p>
<p class="aside">Assumed: {}</p><p class="aside">Not seen: {}.</p></figcaption>"#,
        markup(radius.assumption),
        markup(&radius.limits.join("; "))
    )
}

impl Tile {
    fn draw(&self, x: usize, reach: &Reach, radius: &Radius) -> String {
        let incomplete = !radius.gaps.is_empty();
        let paths = reach.paths.iter().filter(|it| (self.holds)(it.kind));
        let best = paths.map(|it| it.certainty).min();
        let counted = (self.holds)(PathKind::Neighbour);
        let has_channel = (self.holds)(PathKind::Permission)
            && reach.paths.iter().any(|it| it.kind == PathKind::Agent);
        let (tone, word, aside) = match best {
            Some(Certainty::Unseen) => ("unknown", "unknown", "evidence is missing"),
            None if incomplete => ("unknown", "none seen", "evidence is missing"),
            Some(Certainty::Undecided) => (self.tone, self.reached, "undecided"),
            Some(Certainty::Certain) => (self.tone, self.reached, ""),
            None if counted && radius.cloud_only => ("pass", self.closed, "hosts not looked into"),
            None if has_channel => ("pass", self.closed, "but its own agent's"),
            None => ("pass", self.closed, ""),
        };
        let word = match best {
            Some(Certainty::Certain | Certainty::Undecided) if counted => {
                format!("{} reached", reach.sandboxes)
            }
            _ => word.to_owned(),
        };
        // An arrow that lands, or a line that ends at a bar.
        let line = match best {
            Some(Certainty::Certain) => {
                r#"<path d="M0 16V40"/><path class="head" d="M-7 38H7L0 49Z"/>"#
            }
            None if !incomplete => r#"<path d="M0 16V32M-12 32H12"/>"#,
            _ => {
                r#"<path d="M0 16V40" stroke-dasharray="4 3"/><path class="head" d="M-7 38H7L0 49Z"/>"#
            }
        };
        format!(
            r#"<g class="{tone}" transform="translate({} 0)">{line}<rect x="-{}" y="50" width="{TILE}" height="78" rx="8"/>
<text y="72">{}</text><text y="101" class="word">{word}</text><text y="119" class="small">{aside}</text></g>"#,
            x + TILE / 2,
            TILE / 2,
            self.title
        )
    }
}
