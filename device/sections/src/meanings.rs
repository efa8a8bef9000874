//! The sections whose names say more than what is being done.

/// A wait for a lock in ART. See its monitor.cc and base/mutex.cc.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Contention<'a> {
    /// The thread that held the lock when the wait began.
    pub owner_tid: Option<i32>,
    pub owner_name: Option<&'a str>,
    /// Where that thread took it, as `METHOD(FILE:LINE)`.
    pub owner_place: Option<&'a str>,
    pub waiter_place: Option<&'a str>,
    /// For a lock that is no Java monitor.
    pub lock: Option<&'a str>,
}

impl<'a> Contention<'a> {
    pub fn parse(name: &'a str) -> Option<Self> {
        let tid = |text: &str| text.trim_end_matches(')').parse().ok().filter(|&tid| tid > 0);
        if let Some(rest) = name.strip_prefix("Lock contention on ") {
            let (lock, owner) = rest.rsplit_once(" (owner tid: ")?;
            let lock = Some(lock);
            return Some(Self { owner_tid: tid(owner), owner_name: None, owner_place: None, waiter_place: None, lock });
        }
        let (owner, rest) = name.strip_prefix("monitor contention with owner ")?.split_once(" waiters=")?;
        let (owner, owner_place) = owner.split_once(") at ").map_or((owner, None), |(who, at)| (who, Some(at)));
        let (owner_name, owner_tid) = owner.rsplit_once(" (")?;
        let waiter_place = rest.split_once(" blocking from ").map(|(_, place)| place);
        Some(Self { owner_tid: tid(owner_tid), owner_name: Some(owner_name), owner_place, waiter_place, lock: None })
    }
}

/// The section that AIDL's generated code puts around one side of a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AidlSection<'a> {
    /// Without its package.
    pub interface: &'a str,
    pub method: &'a str,
    pub is_server: bool,
}

impl<'a> AidlSection<'a> {
    /// From `AIDL::cpp::IFoo::bar::cppServer` and its like. `None` also where Java knows only the method's code.
    pub fn parse(name: &'a str) -> Option<Self> {
        let mut parts = name.strip_prefix("AIDL::")?.split("::").skip(1);
        let (interface, method, side) = (parts.next()?, parts.next()?, parts.next()?);
        (!method.starts_with('#')).then(|| Self { interface, method, is_server: side.ends_with("erver") })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_contention_names_its_owner_and_as_many_places_as_art_knew() {
        let start = "monitor contention with owner Binder (pool) 2 (1234)";
        let end = "waiters=1 blocking from void A.want()(A.java:9)";
        let whole = format!("{start} at void A.hold(int)(A.java:3) {end}");
        let contention = Contention::parse(&whole).unwrap();
        assert_eq!((contention.owner_name, contention.owner_tid), (Some("Binder (pool) 2"), Some(1234)));
        assert_eq!(contention.owner_place, Some("void A.hold(int)(A.java:3)"));
        assert_eq!(contention.waiter_place, Some("void A.want()(A.java:9)"));
        assert_eq!(Contention::parse(&format!("{start} {end}")), Some(Contention { owner_place: None, ..contention }));
        let native = Contention::parse("Lock contention on thread list lock (owner tid: 0)").unwrap();
        assert_eq!((native.lock, native.owner_tid), (Some("thread list lock"), None));
    }

    #[test]
    fn aidl_sections_of_each_back_end_name_the_method() {
        for (name, is_server) in
            [("AIDL::cpp::IWork::burn::cppClient", false), ("AIDL::java::IWork::burn::server", true)]
        {
            assert_eq!(AidlSection::parse(name), Some(AidlSection { interface: "IWork", method: "burn", is_server }));
        }
        assert_eq!(AidlSection::parse("AIDL::java::IWork::#3::server"), None);
    }
}
