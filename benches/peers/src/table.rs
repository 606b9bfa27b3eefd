//! The results, a Markdown table for each call.

use std::fmt;

pub const CALLS: [&str; 11] = [
    "read",
    "write_pinned",
    "read_registered",
    "write_registered",
    "write_combined",
    "on_device",
    "read_into",
    "write",
    "to_vec",
    "to_buffer",
    "estimate",
];

struct Time {
    call: String,
    view: String,
    who: String,
    micros: f64,
}

pub struct Table {
    calls: Vec<String>,
    times: Vec<Time>,
}

fn distinct<'a>(names: impl Iterator<Item = &'a String>) -> Vec<&'a String> {
    names.fold(Vec::new(), |mut seen, name| {
        seen.extend((!seen.contains(&name)).then_some(name));
        seen
    })
}

impl Table {
    pub fn new(calls: Vec<String>) -> Self {
        Self { calls, times: Vec::new() }
    }

    pub fn wants(&self, call: &str) -> bool {
        self.calls.iter().any(|wanted| wanted == call)
    }

    pub fn add(&mut self, call: &str, view: &str, who: &str, micros: f64) {
        self.times.push(Time { call: call.into(), view: view.into(), who: who.into(), micros });
    }

    pub fn add_all(&mut self, call: &str, view: &str, times: Vec<(&str, f64)>) {
        times.into_iter().for_each(|(who, micros)| self.add(call, view, who, micros));
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for call in distinct(self.times.iter().map(|time| &time.call)) {
            let times = || self.times.iter().filter(|time| time.call == *call);
            let columns = distinct(times().map(|time| &time.who));
            write!(f, "\n| {call:14} |")?;
            columns.iter().try_for_each(|who| write!(f, " {who:>9} |"))?;
            writeln!(f, "\n|-|{}", "-:|".repeat(columns.len()))?;
            for view in distinct(times().map(|time| &time.view)) {
                let micros = |who: &str| {
                    times()
                        .find(|time| time.view == *view && time.who == who)
                        .map(|time| time.micros)
                };
                write!(f, "| {view:14} |")?;
                // Beside our time stands each other's, as a multiple of ours.
                for who in &columns {
                    let cell = match (who.as_str(), micros(who), micros("pitchline")) {
                        ("pitchline", Some(ours), _) => {
                            format!("{ours:.*}", if ours < 2.0 { 3 } else { 1 })
                        }
                        (_, Some(ratio), None) if call == "estimate" => format!("{ratio:.2}x"),
                        ("link", Some(link), Some(ours)) => format!("{:.1}%", 100.0 * link / ours),
                        ("ns more", Some(theirs), Some(ours)) => {
                            format!("{:.0}", 1e3 * (theirs - ours))
                        }
                        (_, Some(theirs), Some(ours)) => format!("{:.2}x", theirs / ours),
                        _ => String::new(),
                    };
                    write!(f, " {cell:>0$} |", who.len().max(9))?;
                }
                writeln!(f)?;
            }
        }
        Ok(())
    }
}

/// The columns that are pitchline's interfaces.
const OURS: [&str; 3] = ["pitchline", "stream", "C"];

impl Table {
    /// For each call and interface, the best peer's time as a multiple of ours, over all views.
    pub fn distribution(&self) -> String {
        let mut text = String::from(
            "\n| Call | Through | Worst | 10% | Median | Geometric mean | 90% | Under 0.9x | The worst view |\n|-|-|-:|-:|-:|-:|-:|-:|-|\n",
        );
        let is_peer = |time: &&Time| time.who != "link" && !OURS.contains(&&*time.who);
        for call in distinct(self.times.iter().map(|time| &time.call))
            .into_iter()
            .filter(|it| *it != "estimate")
        {
            let times: Vec<_> = self.times.iter().filter(|time| time.call == *call).collect();
            for who in OURS {
                let ratio = |ours: &&Time| {
                    let peers =
                        times.iter().copied().filter(is_peer).filter(|it| it.view == ours.view);
                    Some((
                        peers.map(|it| it.micros).min_by(f64::total_cmp)? / ours.micros,
                        ours.view.clone(),
                    ))
                };
                let mut ratios: Vec<_> =
                    times.iter().filter(|it| it.who == who).filter_map(ratio).collect();
                ratios.sort_by(|a, b| a.0.total_cmp(&b.0));
                let Some((worst, view)) = ratios.first() else { continue };
                let [low, median, high] =
                    [1, 5, 9].map(|tenths| ratios[ratios.len() * tenths / 10].0);
                let mean =
                    (ratios.iter().map(|it| it.0.ln()).sum::<f64>() / ratios.len() as f64).exp();
                let cells = [*worst, low, median, mean, high]
                    .map(|ratio| format!("{ratio:.2}x"))
                    .join(" | ");
                let (under, all) = (ratios.iter().filter(|it| it.0 < 0.9).count(), ratios.len());
                text += &format!("| {call} | {who} | {cells} | {under} of {all} | {view} |\n");
            }
        }
        text
    }
}
