//! Settings as people write them in a file: `"30s"`, `"caller_runs"`, `{ bounded = 100 }`.

use alloc::{format, string::String};
use core::{fmt, marker::PhantomData, time::Duration};

use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{self, DeserializeOwned, IgnoredAny, MapAccess, Unexpected, Visitor},
};

use super::{Policy, Queue};

/// A duration as text, for `serde(with)`.
pub(super) mod duration {
    use super::*;

    pub(crate) fn serialize<S: Serializer>(span: &Duration, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(&humantime::format_duration(*span))
    }

    pub(crate) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Duration, D::Error> {
        from.deserialize_str(DurationVisitor)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(transparent)]
struct Span(#[serde(with = "duration")] Duration);

struct DurationVisitor;

impl Visitor<'_> for DurationVisitor {
    type Value = Duration;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(r#"a duration with its unit, such as "250ms", "30s" or "1h 30m""#)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Duration, E> {
        // This also makes "5M" five minutes, where humantime would read months.
        humantime::parse_duration(&text.to_lowercase()).map_err(|cause| {
            let expected: &dyn de::Expected = &self;
            E::custom(format_args!("cannot read {text:?} ({cause}), expected {expected}"))
        })
    }
}

/// An enum whose variants are written as a name, or as a table of one name and its value.
trait Choice: Copy + 'static {
    type Value: Serialize + DeserializeOwned;

    /// Every way to write one, for errors.
    const EXPECTED: &'static str;

    fn form_of(name: &str) -> Option<Form<Self>>;

    fn parts(self) -> (&'static str, Option<Self::Value>);
}

enum Form<C: Choice> {
    Name(C),
    Table(fn(C::Value) -> C),
}

impl Choice for Queue {
    type Value = usize;

    const EXPECTED: &'static str =
        r#"a queue: "unbounded", "hand_off", { bounded = 100 } or { priority = 100 }"#;

    fn form_of(name: &str) -> Option<Form<Self>> {
        Some(match name {
            "bounded" => Form::Table(Self::Bounded),
            "unbounded" => Form::Name(Self::Unbounded),
            "handoff" => Form::Name(Self::HandOff),
            "priority" => Form::Table(Self::Priority),
            _ => return None,
        })
    }

    fn parts(self) -> (&'static str, Option<usize>) {
        match self {
            Self::Bounded(capacity) => ("bounded", Some(capacity)),
            Self::Unbounded => ("unbounded", None),
            Self::HandOff => ("hand_off", None),
            Self::Priority(capacity) => ("priority", Some(capacity)),
        }
    }
}

impl Choice for Policy {
    type Value = Span;

    const EXPECTED: &'static str = concat!(
        r#"a policy: "abort", "caller_runs", "discard", "discard_oldest", "block", "#,
        r#"{ block_for = "250ms" } or "custom""#
    );

    fn form_of(name: &str) -> Option<Form<Self>> {
        Some(match name {
            "abort" => Form::Name(Self::Abort),
            "callerruns" => Form::Name(Self::CallerRuns),
            "discard" => Form::Name(Self::Discard),
            "discardoldest" => Form::Name(Self::DiscardOldest),
            "block" => Form::Name(Self::Block),
            "blockfor" => Form::Table(|Span(limit)| Self::BlockFor(limit)),
            "custom" => Form::Name(Self::Custom),
            _ => return None,
        })
    }

    fn parts(self) -> (&'static str, Option<Span>) {
        match self {
            Self::Abort => ("abort", None),
            Self::CallerRuns => ("caller_runs", None),
            Self::Discard => ("discard", None),
            Self::DiscardOldest => ("discard_oldest", None),
            Self::Block => ("block", None),
            Self::BlockFor(limit) => ("block_for", Some(Span(limit))),
            Self::Custom => ("custom", None),
        }
    }
}

/// Finds the variant whatever the letter case, and whatever stands between its words.
fn look_up<C: Choice, E: de::Error>(name: &str) -> Result<Form<C>, E> {
    let letters = name.to_lowercase().replace(['_', '-', ' '], "");
    C::form_of(&letters).ok_or_else(|| E::invalid_value(Unexpected::Str(name), &C::EXPECTED))
}

fn misshapen<C: Choice, E: de::Error>(fault: &str) -> E {
    E::custom(format_args!("{fault}, expected {}", C::EXPECTED))
}

struct ChoiceVisitor<C>(PhantomData<C>);

impl<'de, C: Choice> Visitor<'de> for ChoiceVisitor<C> {
    type Value = C;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(C::EXPECTED)
    }

    fn visit_str<E: de::Error>(self, name: &str) -> Result<C, E> {
        match look_up(name)? {
            Form::Name(choice) => Ok(choice),
            Form::Table(_) => Err(misshapen::<C, E>(&format!("`{name}` needs a value"))),
        }
    }

    fn visit_map<A: MapAccess<'de>>(self, mut table: A) -> Result<C, A::Error> {
        let name: String = table.next_key()?.ok_or_else(|| misshapen::<C, _>("an empty table"))?;
        let Form::Table(make) = look_up::<C, _>(&name)? else {
            return Err(misshapen::<C, _>(&format!("`{name}` takes no value")));
        };
        let choice = make(table.next_value()?);
        match table.next_entry::<String, IgnoredAny>()? {
            Some((other, _)) => Err(misshapen::<C, _>(&format!("both `{name}` and `{other}`"))),
            None => Ok(choice),
        }
    }
}

// A binary format cannot tell a name from a table, so there a choice is always a pair.
fn write<C: Choice, S: Serializer>(choice: C, to: S) -> Result<S::Ok, S::Error> {
    match choice.parts() {
        pair if !to.is_human_readable() => pair.serialize(to),
        (name, None) => to.serialize_str(name),
        (name, Some(value)) => to.collect_map([(name, value)]),
    }
}

fn read<'de, C: Choice, D: Deserializer<'de>>(from: D) -> Result<C, D::Error> {
    if from.is_human_readable() {
        return from.deserialize_any(ChoiceVisitor(PhantomData));
    }
    let (name, value): (String, Option<C::Value>) = Deserialize::deserialize(from)?;
    match (look_up(&name)?, value) {
        (Form::Name(choice), None) => Ok(choice),
        (Form::Table(make), Some(value)) => Ok(make(value)),
        _ => Err(de::Error::invalid_value(Unexpected::Str(&name), &C::EXPECTED)),
    }
}

impl Serialize for Queue {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        write(*self, to)
    }
}

impl<'de> Deserialize<'de> for Queue {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        read(from)
    }
}

impl Serialize for Policy {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        write(*self, to)
    }
}

impl<'de> Deserialize<'de> for Policy {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        read(from)
    }
}
