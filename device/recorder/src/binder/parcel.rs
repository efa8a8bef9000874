//! Finds the interface's name in the header of a call's Parcel. See `Parcel::writeInterfaceToken` in libbinder.

use dp_events::android::property;

/// From Android 11 on, one of these stands before the name: for the system, the vendor, or recovery.
const MARKS: [&[u8]; 3] = [b"TSYS", b"RDNV", b"OCER"];
/// In every form of header, the byte at this offset is part of the mark, the length or the name.
pub const NEVER_ZERO: usize = 8;

fn is_name(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|it| it.is_ascii_alphanumeric() || b"._@:".contains(&it))
}

/// A length, that many UTF-16 letters, and a 0.
fn name_at(parcel: &[u8], offset: usize) -> Option<String> {
    let (length, rest) = parcel.get(offset..)?.split_first_chunk()?;
    let size = usize::try_from(u32::from_le_bytes(*length)).ok()?.checked_mul(2)?;
    let (letters, after) = rest.split_at_checked(size)?;
    let name: String = letters.chunks_exact(2).map(|it| if it[1] == 0 { char::from(it[0]) } else { '?' }).collect();
    (after.starts_with(&[0, 0]) && is_name(&name)).then_some(name)
}

/// Whether this is Android 10 or older, whose headers have no mark.
pub fn headers_lack_marks() -> bool {
    property("ro.build.version.sdk").and_then(|level| level.parse::<u32>().ok()).is_some_and(|level| level < 30)
}

/// `parcel` is its start, and must hold nothing beyond its end.
pub fn interface_of(parcel: &[u8], may_lack_mark: bool) -> Option<String> {
    if MARKS.contains(&parcel.get(8..12)?) {
        return name_at(parcel, 12);
    }
    // HIDL starts with a C string, such as `android.hardware.light@2.0::ILight`.
    let text = parcel.split(|&byte| byte == 0).next().filter(|text| text.len() < parcel.len());
    if let Some(name) = text.and_then(|text| str::from_utf8(text).ok())
        && is_name(name)
        && name.contains('@')
        && name.contains("::I")
    {
        return Some(name.to_owned());
    }
    // With no mark, this could be an argument of a service that writes no header, so it must look like an interface.
    let name =
        name_at(parcel, 8).or_else(|| name_at(parcel, 4)).filter(|name| may_lack_mark && !name.contains(['@', ':']))?;
    let class = name.rsplit_once('.')?.1.as_bytes();
    (matches!(class, [b'I', b'A'..=b'Z', ..]) && class.iter().any(u8::is_ascii_lowercase)).then_some(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parcel(header: &[u8], name: &str) -> Vec<u8> {
        let letters = name.encode_utf16().chain([0]).flat_map(u16::to_le_bytes);
        [header, &(name.len() as u32).to_le_bytes(), &Vec::from_iter(letters), b"secret"].concat()
    }

    #[test]
    fn the_name_is_found_in_the_header_of_each_version() {
        for header in [&b"\0\0\0\x80\xff\xff\xff\xffTSYS"[..], b"\0\0\0\x80\xff\xff\xff\xff", b"\0\0\x40\0"] {
            assert_eq!(interface_of(&parcel(header, "demo.IWork"), true).as_deref(), Some("demo.IWork"));
        }
        assert_eq!(interface_of(b"a.light@2.0::ILight\0secret", false).as_deref(), Some("a.light@2.0::ILight"));
    }

    #[test]
    fn an_argument_or_a_name_that_is_cut_off_is_no_name() {
        assert_eq!(interface_of(&parcel(b"\0\0\0\0", "DCIM.IMG_0042"), true), None);
        assert_eq!(interface_of(&parcel(b"\0\0\0\0", "my.IPhone"), false), None);
        assert_eq!(interface_of(&parcel(b"\0\0\0\0\0\0\0\0TSYS", "demo.IWork")[..30], true), None);
    }
}
