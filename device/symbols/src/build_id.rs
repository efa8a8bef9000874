use std::fmt;

/// A build id, cut or zero-padded to 20 bytes as perf.data stores it. Its length is not part of
/// its identity, because simpleperf does not record that.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BuildId([u8; 20]);

impl BuildId {
    /// `None` for an id of all zeros, which stands for no id.
    pub fn new(bytes: &[u8]) -> Option<Self> {
        let mut padded = [0; 20];
        padded.iter_mut().zip(bytes).for_each(|(to, from)| *to = *from);
        (padded != [0; 20]).then_some(Self(padded))
    }

    /// Without padding, for the lengths that linkers produce.
    pub fn bytes(&self) -> &[u8] {
        let length = [8, 16].into_iter().find(|&length| self.0[length..].iter().all(|&byte| byte == 0));
        &self.0[..length.unwrap_or(20)]
    }

    /// The hex of all 20 bytes, as simpleperf names folders.
    pub fn padded_hex(&self) -> String {
        format!("{:0<40}", self.to_string())
    }
}

impl fmt::Display for BuildId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.bytes().iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}

/// A hash that tells files apart; it is no defence against forgery. Recordings store it, so it must
/// be the same on every machine and in every release.
pub fn fingerprint(bytes: &[u8]) -> u64 {
    let mix = |hash: u64, word: u64| (hash ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29);
    let (words, tail) = bytes.as_chunks();
    let words = words.iter().copied().map(u64::from_le_bytes);
    words.chain(tail.iter().map(|&byte| byte.into())).fold(bytes.len() as u64, mix)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_id_equals_its_padded_form() {
        let md5 = [0xab; 16];
        assert_eq!(BuildId::new(&md5), BuildId::new(&[&md5[..], &[0; 4]].concat()));
        assert_eq!(BuildId::new(&md5).unwrap().to_string(), "ab".repeat(16));
        assert_eq!(BuildId::new(&[0; 20]), None);
    }
}
