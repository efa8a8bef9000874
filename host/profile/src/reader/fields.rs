//! The fields of tracepoints and probes, as sort keys and as weights.

use dp_perfdata::attr::field;
use dp_perfdata::tracing::Field;
use dp_perfdata::{Event, Header};

use crate::model::{Context, Detail, Value};

/// The field of `event` that `name` stands for: `size`, or with its event, `malloc.size` or `kmem:kmalloc.size`.
fn find<'a>(header: &'a Header, event: &Event, name: &str) -> Option<&'a Field> {
    let format = header.format_of(&event.attr)?;
    let (owner, name) = name.rsplit_once('.').unwrap_or((&format.name, name));
    let is_owner = [&format.name, &event.name].iter().any(|known| known.eq_ignore_ascii_case(owner));
    if !is_owner || !event.attr.samples(field::RAW) {
        return None;
    }
    format.field(name).or_else(|| format.fields.iter().find(|field| field.name.eq_ignore_ascii_case(name)))
}

/// Why no event of the recording has a field `name`, or `None` if one has.
pub fn why_no_field(header: &Header, name: &str) -> Option<String> {
    if header.events.list.iter().any(|event| find(header, event, name).is_some()) {
        return None;
    }
    let mut names = Vec::new();
    for event in &header.events.list {
        let Some(format) = header.format_of(&event.attr) else { continue };
        if !event.attr.samples(field::RAW) {
            return Some(format!("the fields of {} were not recorded; record as root", event.name));
        }
        for field in format.fields.iter().filter(|field| !field.name.starts_with("common_")) {
            if !names.contains(&field.name.as_str()) {
                names.push(&field.name);
            }
        }
    }
    Some(match names[..] {
        [] => "this recording has no tracepoint or probe with fields".into(),
        _ => format!("this recording's fields are {}", names.join(", ")),
    })
}

/// Why the field `name` cannot be a period, or `None` if it can.
pub fn why_no_weight(header: &Header, name: &str) -> Option<String> {
    let mut fields = header.events.list.iter().filter_map(|event| find(header, event, name));
    why_no_field(header, name).or_else(|| (!fields.any(Field::is_number)).then(|| "it is not a number".into()))
}

fn value(field: &Field, payload: &[u8]) -> Value {
    match field.number(payload) {
        Some(number) if field.is_signed => Value::Signed(number as i64),
        Some(number) if field.c_type.contains('*') => Value::Hex(number),
        Some(number) => Value::Unsigned(number),
        None => field.display(payload).map_or(Value::Unknown, |text| Value::Text(text.into())),
    }
}

/// The fields that were asked for, as one event has them.
#[derive(Debug)]
pub(super) struct Fields {
    /// In the order of [`Detail::fields`]. Empty if the event has none of them.
    keys: Vec<Option<Field>>,
    weight: Option<Field>,
}

impl Fields {
    /// By event.
    pub fn of_each_event(header: &Header, detail: &Detail) -> Vec<Self> {
        let of_event = |event: &Event| {
            let mut keys: Vec<_> = detail.fields.iter().map(|name| find(header, event, name).cloned()).collect();
            if keys.iter().all(Option::is_none) {
                keys.clear();
            }
            let weight = detail.weight.as_ref().and_then(|name| find(header, event, name));
            Self { keys, weight: weight.filter(|field| field.is_number()).cloned() }
        };
        header.events.list.iter().map(of_event).collect()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.keys.is_empty() && self.weight.is_none()
    }

    /// Whether any field of this event is a sort key.
    #[inline]
    pub fn has_keys(&self) -> bool {
        !self.keys.is_empty()
    }

    pub fn context(&self, payload: &[u8]) -> Context {
        let values = self.keys.iter().map(|key| key.as_ref().map_or(Value::Unknown, |field| value(field, payload)));
        Context { fields: values.collect(), ..Context::default() }
    }

    /// A sample that stands for `period` events weighs that many times its field. A negative value, which
    /// is mostly an error code, weighs nothing.
    #[inline]
    pub fn weigh(&self, payload: &[u8], period: u64) -> u64 {
        let Some(field) = &self.weight else { return period };
        match field.number(payload) {
            Some(number) if !field.is_signed || number as i64 >= 0 => number.saturating_mul(period),
            _ => 0,
        }
    }
}
