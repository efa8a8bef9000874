use serde_json::Value;

use super::Desk;

/// The `wall-clock` event of `report --json`, and its threads.
pub struct Wall {
    pub rows: Vec<Value>,
    pub threads: Vec<Value>,
    pub quality: Value,
}

impl Wall {
    #[track_caller]
    pub fn report(desk: &Desk, flags: &str) -> Self {
        let report = desk.report(flags).0;
        let event = report["events"].as_array().unwrap().last().unwrap();
        assert_eq!(event["name"], "wall-clock");
        let list = |value: &Value| value.as_array().unwrap().clone();
        Self { rows: list(&event["rows"]), threads: list(&report["threads"]), quality: report["quality"].clone() }
    }

    fn sum(&self, column: &str, fields: &[(&str, &str)]) -> f64 {
        let rows = self.rows.iter().filter(|row| fields.iter().all(|(key, value)| row[key] == *value));
        rows.map(|row| row[column].as_f64().unwrap()).sum()
    }

    /// The nanoseconds of the rows that have all these values.
    pub fn own(&self, fields: &[(&str, &str)]) -> f64 {
        self.sum("period", fields)
    }

    /// The same, with all that their functions call.
    pub fn under(&self, fields: &[(&str, &str)]) -> f64 {
        self.sum("children_period", fields)
    }

    /// One figure, such as `total_ns`, of each thread of that name.
    pub fn figures(&self, comm: &str, name: &str) -> Vec<f64> {
        self.threads.iter().filter(|thread| thread["comm"] == comm).map(|it| it[name].as_f64().unwrap()).collect()
    }
}

#[track_caller]
pub fn assert_near(what: &str, found: f64, expected: f64, tolerance: f64) {
    assert!((found - expected).abs() <= tolerance, "{what}: {found} is not within {tolerance} of {expected}");
}
