//! The adb server, and the choice among its devices.

use std::io::Read;
use std::io::Write;
use std::net::{SocketAddr, SocketAddrV4, TcpStream, ToSocketAddrs};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};

use crate::watchdog::{patience, watch};

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// From the variables that adb itself reads.
pub(crate) fn address() -> Result<SocketAddrV4> {
    let place = match variable("ADB_SERVER_SOCKET") {
        Some(socket) => {
            let place = socket.strip_prefix("tcp:").context("ADB_SERVER_SOCKET must be tcp:PORT or tcp:HOST:PORT")?;
            if place.contains(':') { place.to_owned() } else { format!("127.0.0.1:{place}") }
        }
        None => {
            let host = variable("ANDROID_ADB_SERVER_ADDRESS").unwrap_or("127.0.0.1".into());
            format!("{host}:{}", variable("ANDROID_ADB_SERVER_PORT").unwrap_or("5037".into()))
        }
    };
    let mut found =
        place.to_socket_addrs().with_context(|| format!("the adb server's address, {place}, is not valid"))?;
    let as_v4 = |address| if let SocketAddr::V4(address) = address { Some(address) } else { None };
    found.find_map(as_v4).with_context(|| format!("the adb server's address, {place}, is not IPv4"))
}

fn connect(address: SocketAddrV4) -> Result<TcpStream> {
    let connect = || TcpStream::connect_timeout(&address.into(), patience());
    let unreachable = || format!("cannot reach the adb server at {address}");
    if !address.ip().is_loopback() {
        return connect().with_context(unreachable);
    }
    connect().or_else(|_| {
        let mut adb = Command::new("adb");
        adb.args(["-P", &address.port().to_string(), "start-server"]).env_remove("ADB_SERVER_SOCKET");
        adb.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).status().ok().context(
            "no adb server is running, and adb is not on the PATH; install Android's platform tools, or use --local",
        )?;
        connect().with_context(unreachable)
    })
}

/// adb_client's own listing fails as a whole if one device is in a state that it does not know.
fn list(address: SocketAddrV4) -> Result<String> {
    let mut stream = connect(address)?;
    watch(&mut std::io::sink(), move |_| {
        let mut answer = Vec::new();
        stream.write_all(b"000chost:devices")?;
        stream.take(1 << 16).read_to_end(&mut answer)?;
        let devices = answer.strip_prefix(b"OKAY").and_then(|rest| rest.get(4..));
        Ok(String::from_utf8_lossy(devices.with_context(|| format!("{address} is no adb server"))?).into_owned())
    })
}

fn choose(listing: &str, wanted: Option<&str>) -> Result<String> {
    let devices: Vec<_> = listing.lines().filter_map(|line| line.trim_end().split_once('\t')).collect();
    let serials = devices.iter().map(|&(serial, _)| serial).collect::<Vec<_>>().join(", ");
    ensure!(!devices.is_empty(), "no device is attached; connect one with USB debugging on, or use --local");
    let (serial, state) = match (wanted, &devices[..]) {
        (None, [only]) => *only,
        (None, _) => bail!("several devices are attached ({serials}); choose one with -s SERIAL or ANDROID_SERIAL"),
        (Some(wanted), _) => match devices.iter().find(|(serial, _)| *serial == wanted) {
            Some(device) => *device,
            None => bail!("no device has the serial {wanted}; attached: {serials}"),
        },
    };
    match state {
        "device" | "recovery" => Ok(serial.to_owned()),
        "unauthorized" | "authorizing" => {
            bail!("{serial} is unauthorised; unlock it and accept the USB debugging prompt")
        }
        "offline" => bail!("{serial} is offline; replug it, or run `adb reconnect offline`"),
        _ if state.starts_with("no permissions") => {
            bail!("you may not use {serial}; add a udev rule for it, and join plugdev")
        }
        _ => bail!("{serial} is not running Android: its state is '{state}'"),
    }
}

pub(crate) fn find_device(address: SocketAddrV4, serial: Option<&str>) -> Result<String> {
    choose(&list(address)?, serial.map(str::trim).or(variable("ANDROID_SERIAL").as_deref()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_state_has_its_own_remedy() {
        let error = |listing, wanted| choose(listing, wanted).unwrap_err().to_string();
        assert!(error("", None).contains("no device is attached"));
        assert!(error("a\tdevice\nb\tdevice\n", None).contains("several devices are attached (a, b)"));
        assert!(error("a\tunauthorized\n", None).contains("accept the USB debugging prompt"));
        assert!(error("a\toffline\n", None).contains("adb reconnect"));
        assert!(error("a\tdevice\n", Some("b")).contains("attached: a"));
        assert!(error("a\tno permissions (missing udev rules?); see [x]\n", None).contains("udev rule"));
    }

    #[test]
    fn a_device_in_a_bad_state_does_not_hide_the_chosen_one() {
        assert_eq!(choose("a\tno permissions (x)\nmy phone\tdevice\r\n", Some("my phone")).unwrap(), "my phone");
    }
}
