//! Gives each binder method its interface and its name. The first source that agrees with itself gives each.

use dp_perfdata::features::meta;
use dp_schedule::StackId;
use dp_sections::AidlSection;
use rustc_hash::{FxHashMap, FxHashSet};

use super::stubs::{self, Testimony};
use crate::model::{KindId, Method, Profile, Target};

/// Of distinct stacks, for each side of each kind.
const MOST_STACKS: usize = 32;

/// The codes that every object answers. See IBinder.h, and aidl.cpp for the last two.
const BUILT_IN: [(&[u8; 4], &str); 10] = [
    (b"_PNG", "ping"),
    (b"_DMP", "dump"),
    (b"_CMD", "shellCommand"),
    (b"_NTF", "getInterfaceDescriptor"),
    (b"_SPR", "syspropsChanged"),
    (b"_EXT", "getExtension"),
    (b"_PID", "getDebugPid"),
    (b"_RPC", "setRpcClient"),
    (b"\0\xff\xff\xff", "getInterfaceVersion"),
    (b"\0\xff\xff\xfe", "getInterfaceHash"),
];

/// Stacks that threads had, and sections that they were in, while they made or served each kind of call.
#[derive(Debug, Default)]
pub(crate) struct Witnesses {
    clients: FxHashMap<KindId, Vec<StackId>>,
    servers: FxHashMap<KindId, Vec<StackId>>,
    /// Their interfaces have no packages.
    sections: FxHashMap<KindId, Vec<Testimony>>,
}

fn add(stacks: &mut Vec<StackId>, stack: StackId) {
    if stacks.len() < MOST_STACKS && !stacks.contains(&stack) {
        stacks.push(stack);
    }
}

impl Witnesses {
    pub(super) fn add_client(&mut self, kind: KindId, stack: StackId) {
        add(self.clients.entry(kind).or_default(), stack);
    }

    pub(super) fn add_server(&mut self, kind: KindId, stack: StackId) {
        add(self.servers.entry(kind).or_default(), stack);
    }

    pub(super) fn add_section(&mut self, kind: KindId, section: AidlSection<'_>) {
        let known = self.sections.entry(kind).or_default();
        if known.len() < MOST_STACKS
            && !known.iter().any(|it| it.interface == section.interface && it.method == section.method)
        {
            known.push(Testimony { interface: section.interface.into(), method: section.method.into() });
        }
    }

    /// A section of another interface is that of a call which was made on the way.
    fn name_by_sections(&self, kind: KindId, interface: Option<&str>) -> Option<&str> {
        let is_its_own = |said: &&Testimony| interface.is_none_or(|it| it.rsplit('.').next() == Some(&said.interface));
        unanimous(self.sections.get(&kind)?.iter().filter(is_its_own).map(|said| said.method.as_str()))
    }

    /// A proxy has its method's name, while what a stub calls only mostly has.
    fn testimony(&self, kind: KindId, profile: &Profile) -> Option<Testimony> {
        let clients = self.clients.get(&kind).into_iter().flatten();
        let servers = self.servers.get(&kind).into_iter().flatten();
        unanimous(clients.filter_map(|&stack| stubs::of_client(profile, stack)))
            .or_else(|| unanimous(servers.filter_map(|&stack| stubs::of_server(profile, stack))))
    }
}

fn unanimous<T: PartialEq>(mut votes: impl Iterator<Item = T>) -> Option<T> {
    let first = votes.next()?;
    votes.all(|vote| vote == first).then_some(first)
}

/// What one source says of one code of one node.
struct Claim<'a> {
    node: u32,
    code: u32,
    text: &'a str,
}

fn claims_of_parcels(profile: &Profile) -> Vec<Claim<'_>> {
    let lines = profile.library.header.meta.get(meta::INTERFACES).into_iter().flat_map(|text| text.lines());
    let mut claims = Vec::new();
    for line in lines {
        if let [node, code, text] = line.split(' ').collect::<Vec<_>>()[..]
            && let (Ok(node), Ok(code)) = (node.parse(), code.parse())
        {
            claims.push(Claim { node, code, text });
        }
    }
    claims
}

/// The interfaces that one source gives, by node.
struct Interfaces<'a>(FxHashMap<u32, Vec<Claim<'a>>>);

impl<'a> Interfaces<'a> {
    fn new(claims: impl IntoIterator<Item = Claim<'a>>) -> Self {
        let mut by_node = FxHashMap::<u32, Vec<_>>::default();
        claims.into_iter().for_each(|claim| by_node.entry(claim.node).or_default().push(claim));
        Self(by_node)
    }

    /// A node has one interface. Only under HIDL does each method keep the version that brought it.
    fn of(&self, target: Target) -> Option<&'a str> {
        let claims = self.0.get(&target.node)?;
        let of_hidl = claims.iter().filter(|claim| claim.code == target.code && claim.text.contains('@'));
        unanimous(claims.iter().map(|claim| claim.text)).or_else(|| unanimous(of_hidl.map(|claim| claim.text)))
    }
}

fn built_in(code: u32) -> Option<&'static str> {
    BUILT_IN.iter().find(|(packed, _)| u32::from_be_bytes(**packed) == code).map(|&(_, name)| name)
}

/// Every binder kind of the profile, with the names that can be had.
pub(super) fn named_methods(profile: &Profile, witnesses: &Witnesses) -> Vec<(KindId, Method)> {
    let mut methods = Vec::new();
    let mut testimonies = Vec::new();
    for (number, kind) in profile.kinds.iter().enumerate() {
        let id = KindId(number as u32);
        let Some(method) = kind.method() else { continue };
        methods.push((id, method.clone()));
        if let Some(target) = method.target.filter(|target| built_in(target.code).is_none()) {
            testimonies.extend(witnesses.testimony(id, profile).map(|testimony| (target, testimony)));
        }
    }
    let by_parcels = Interfaces::new(claims_of_parcels(profile));
    let by_frames = Interfaces::new(testimonies.iter().map(|(it, said)| Claim {
        node: it.node,
        code: it.code,
        text: &said.interface,
    }));
    let interface_of = |target: Target| by_parcels.of(target).or_else(|| by_frames.of(target));

    // What was learnt of one object holds for every other with its interface.
    let mut names = FxHashMap::<&str, FxHashSet<(u32, &str)>>::default();
    for (target, said) in &testimonies {
        if let Some(interface) = interface_of(*target) {
            names.entry(interface).or_default().insert((target.code, &said.method));
        }
    }
    let name_by_frames = |interface: &str, code: u32| {
        let claims = names.get(interface)?;
        let name = unanimous(claims.iter().filter(|&&(other, _)| other == code).map(|&(_, name)| name))?;
        // A function that several codes go through is a helper.
        claims.iter().all(|&(other_code, other_name)| other_code == code || other_name != name).then_some(name)
    };
    for (id, method) in &mut methods {
        let Some(target) = method.target else { continue };
        let interface = interface_of(target);
        let by_files = || profile.detail.aidl.as_ref()?.name(interface?, target.code);
        let name = built_in(target.code)
            .or_else(|| witnesses.name_by_sections(*id, interface))
            .or_else(|| name_by_frames(interface?, target.code))
            .or_else(by_files);
        method.interface = interface.map(str::to_owned);
        method.name = name.map(str::to_owned);
    }
    methods
}
