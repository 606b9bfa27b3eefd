//! A report as text, and the bar that shows it being made.

use indicatif::{ProgressBar, ProgressFinish};
use pitchline::Device;
use serde_json::{Map, Value, json};

/// It draws only on a terminal.
pub fn progress(steps: usize) -> ProgressBar {
    ProgressBar::new(steps as u64).with_finish(ProgressFinish::AndClear)
}

/// The start of every report.
pub fn about(device: &Device) -> Value {
    let reason = device.fallback_reason().map(ToString::to_string);
    // Later lines are the list of libraries, which `info` shows.
    let reason = reason.as_ref().and_then(|reason| reason.lines().next());
    json!({ "device": device.to_string(), "fallback_reason": reason })
}

/// A line for each field, or a table if it is a list.
pub fn text(report: &Value) -> String {
    let field = |(name, value): (&String, &Value)| match value {
        Value::Null => String::new(),
        Value::Array(rows) if rows.is_empty() => format!("{}: none\n", title(name)),
        Value::Array(rows) => format!("\n{}:\n{}", title(name), table(rows)),
        value => format!("{}: {}\n", title(name), cell(value)),
    };
    report.as_object().into_iter().flatten().map(field).collect()
}

fn title(name: &str) -> String {
    name.replace("gb_per_s", "GB/s").replace("percent", "%").replace('_', " ")
}

fn cell(value: &Value) -> String {
    match value {
        Value::Null => "-".into(),
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(cell).collect::<Vec<_>>().join(" "),
        value => value.to_string(),
    }
}

fn table(rows: &[Value]) -> String {
    let rows: Vec<&Map<_, _>> = rows.iter().filter_map(Value::as_object).collect();
    let mut lines = vec![rows[0].keys().map(|name| title(name)).collect::<Vec<_>>()];
    lines.extend(rows.iter().map(|row| row.values().map(cell).collect()));
    let width = |column: usize| lines.iter().map(|line| line[column].len()).max().unwrap_or(0);
    let line = |cells: &Vec<String>| {
        let padded = cells.iter().enumerate().map(|(i, cell)| format!("  {cell:0$}", width(i)));
        padded.collect::<String>().trim_end().to_owned() + "\n"
    };
    lines.iter().map(line).collect()
}
