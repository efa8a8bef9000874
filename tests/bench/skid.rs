//! How often blame finds an instruction that is slow by construction.

use serde_json::Value;

use crate::measure::{HOST, json, shell};

pub fn run() {
    shell("cc -O2 -g $ROOT/tests/programs/stalls.c -o stalls");
    println!("| Loop | Culprit | Raw share | Raw rank | Blamed share | Blamed rank |\n|---|---|---|---|---|---|");
    for name in ["chase", "store", "divide", "root", "atomic", "join"] {
        shell(&format!("{HOST} --local record -e cpu-clock:u -o skid.data ./stalls {name}"));
        let label = shell(&format!("nm stalls | awk '$3 == \"{name}_culprit\" {{ print $1 }}'"));
        let function = json(&format!("annotate -i skid.data {name}"))["functions"][0].take();
        let rows = function["instructions"].as_array().unwrap();
        let culprit = rows.iter().find(|it| it["address"] == u64::from_str_radix(label.trim(), 16).unwrap()).unwrap();
        let standing = |field: &str| {
            let value = |row: &Value| row[field].as_f64().unwrap();
            let rank = rows.iter().filter(|row| value(row) >= value(culprit)).count();
            let rank = if value(culprit) == 0.0 { "none".into() } else { rank.to_string() };
            format!("{:.1}% | {rank}", 100.0 * value(culprit) / function["samples"].as_f64().unwrap())
        };
        let text = culprit["text"].as_str().unwrap();
        println!("| {name} | `{text}` | {} | {} |", standing("samples"), standing("blamed"));
    }
}
