//! The sort keys. To add one: a variant, and its value in [`Key::value`].
//!
//! | A key that looks at | Also needs a line in |
//! |---|---|
//! | The context | Nothing: its value goes in [`Key::value_in_context`] |
//! | The thread | `like_threads` in `groups.rs`, which decides the threads that share a row |
//! | The function | `code_keys` in `table.rs`, which decides the same for functions |
//! | The sampled address | [`Key::is_of_place`] and [`Key::value_at_place`] |
//! | What reading drops unless asked | [`Key::widen`] and [`Key::is_kept_by`] |

use std::str::FromStr;
use std::sync::Arc;

use dp_profile::{CommId, Context, ContextId, Detail, FunctionId, KindId, Profile, StackId, ThreadId, Value};
use strum::{AsRefStr, EnumIter, IntoEnumIterator};

/// Something that tells the rows of a table apart.
#[derive(Clone, Debug, PartialEq, Eq, Hash, AsRefStr, EnumIter)]
#[strum(serialize_all = "lowercase")]
pub enum Key {
    Comm,
    Pid,
    Tid,
    /// The name from its command line.
    Process,
    Cpu,
    Dso,
    Symbol,
    #[strum(serialize = "srcline")]
    SourceLine,
    #[strum(serialize = "srcfile")]
    SourceFile,
    #[strum(serialize = "vaddr_in_file")]
    Address,
    /// How ART ran a Java method.
    Tier,
    State,
    Waker,
    Client,
    Code,
    Interface,
    Method,
    /// The innermost.
    Operation,
    /// That a wait was for, or that a data address lies in.
    File,
    Time,
    /// A field of a tracepoint or probe.
    #[strum(transparent)]
    Field(Arc<str>),
}

/// Samples that only their functions tell apart. Each field stands for all that the group holds, so
/// it means something only where a sort key looks at it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Group {
    pub thread: ThreadId,
    pub comm: CommId,
    pub cpu: Option<u16>,
    pub context: ContextId,
    /// The first kind that has the name of the innermost operation.
    pub operation: Option<KindId>,
    /// The start of the quantum.
    pub time: u64,
    /// A stack whose innermost frame is the sampled place.
    pub place: Option<StackId>,
}

impl FromStr for Key {
    type Err = String;

    /// Any other word may be a field's name, which only the recording can tell.
    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let name = if text.eq_ignore_ascii_case("sym") { "symbol" } else { text };
        if let Some(key) = Self::all().find(|key| key.name().eq_ignore_ascii_case(name)) {
            return Ok(key);
        }
        if name.is_empty() || !name.chars().all(|it| it.is_ascii_alphanumeric() || "_.:".contains(it)) {
            return Err(Self::unknown(text));
        }
        Ok(Self::Field(name.into()))
    }
}

impl Key {
    /// All but the fields.
    fn all() -> impl Iterator<Item = Self> {
        Self::iter().filter(|key| !matches!(key, Self::Field(_)))
    }

    /// What to say of a word that is neither a key nor a field.
    pub fn unknown(name: &str) -> String {
        let names = Vec::from_iter(Self::all().map(|key| key.name().to_owned())).join(", ");
        format!("unknown sort key `{name}`; the keys are {names}, and the fields of recorded tracepoints and probes")
    }

    /// As in `--sort`, and in JSON.
    pub fn name(&self) -> &str {
        self.as_ref()
    }

    /// `detail`, and whatever else these keys need kept.
    pub fn widen(keys: &[Self], mut detail: Detail) -> Detail {
        for key in keys {
            match key {
                Self::Pid | Self::Tid | Self::Process => detail.thread_ids = true,
                Self::Cpu => detail.cpus = true,
                Self::Time | Self::Operation => detail.times = true,
                Self::File => detail.files = true,
                Self::Field(name) => detail.fields.push(name.to_string()),
                _ => {}
            }
        }
        detail
    }

    /// Whether a profile that was read with `detail` can be sorted by this.
    pub fn is_kept_by(&self, detail: &Detail) -> bool {
        match self {
            Self::Pid | Self::Tid | Self::Process => detail.thread_ids,
            Self::Cpu => detail.cpus,
            Self::Time | Self::Operation => detail.times,
            Self::File => detail.files,
            Self::Field(name) => detail.fields.iter().any(|field| **field == **name),
            _ => true,
        }
    }

    /// Whether it looks at the very place that was sampled. Callers have no rows then.
    pub fn is_of_place(&self) -> bool {
        matches!(self, Self::SourceLine | Self::SourceFile | Self::Address)
    }

    /// The key's value for the samples of `group` in `function`.
    pub fn value(&self, profile: &Profile, group: &Group, function: FunctionId) -> Value {
        let thread = profile.thread(group.thread);
        let function = profile.function(function);
        let value = match self {
            Self::Comm => Some(Value::Text(profile.comm(group.comm).into())),
            Self::Process => Some(Value::Text(profile.process(thread.process).name.as_str().into())),
            Self::Pid => Some(Value::Signed(thread.pid.into())),
            Self::Tid => Some(Value::Signed(thread.tid.into())),
            Self::Cpu => group.cpu.map(|cpu| Value::Unsigned(cpu.into())),
            Self::Dso => Some(Value::Text(function.dso.clone())),
            Self::Symbol => function.symbol().map(|name| Value::Text(name.into())),
            Self::Tier => function.tier.map(|tier| Value::Text(tier.to_string().into())),
            Self::Time => Some(Value::Time(group.time)),
            Self::Operation => group.operation.map(|kind| Value::Text(profile.kind(kind).name.as_str().into())),
            _ if self.is_of_place() => group.place.and_then(|stack| self.value_at_place(profile, stack)),
            _ => self.value_in_context(profile, profile.context(group.context)),
        };
        value.unwrap_or_default()
    }

    /// `None` also for a key that does not look at the place.
    pub(super) fn value_at_place(&self, profile: &Profile, stack: StackId) -> Option<Value> {
        let frame = profile.code_frame(stack);
        let address = frame.address()?;
        let line = || profile.line_at(frame.location.binary, address);
        match self {
            Self::SourceLine => line().map(|it| Value::Text(format!("{}:{}", it.file.name(), it.line).into())),
            Self::SourceFile => line().map(|it| Value::Text(it.file.name().into())),
            Self::Address => Some(Value::Hex(address.0)),
            _ => None,
        }
    }

    /// `None` also for a key that does not look at the context.
    pub(super) fn value_in_context(&self, profile: &Profile, context: &Context) -> Option<Value> {
        let method = || profile.kind(context.served?.kind).method();
        Some(match self {
            Self::State => Value::Text(context.state?.name().into()),
            Self::Waker => Value::Text(profile.waker_name(context.waker?).into()),
            Self::Client => Value::Text(profile.process(context.served?.client?).name.as_str().into()),
            Self::Code => Value::Unsigned(method()?.target?.code.into()),
            Self::Interface => Value::Text(method()?.interface_label()?.into()),
            Self::Method => Value::Text(method()?.name_label()?.into()),
            Self::File => Value::Text(profile.text(context.file?).into()),
            Self::Field(name) => {
                let position = profile.detail.fields.iter().position(|field| **field == **name)?;
                context.fields.get(position)?.clone()
            }
            _ => return None,
        })
    }
}
