//! The value of `--atrace`.

use std::str::FromStr;

use crate::spelling::suggestion;

/// One of atrace's categories that Android's own code writes sections for.
#[derive(Clone, Copy, Debug)]
pub struct Category {
    pub name: &'static str,
    /// Its bit in `debug.atrace.tags.enableflags`. See cutils/trace.h.
    bit: u8,
    pub meaning: &'static str,
}

const fn category(name: &'static str, bit: u8, meaning: &'static str) -> Category {
    Category { name, bit, meaning }
}

pub const CATEGORIES: [Category; 26] = [
    category("gfx", 1, "SurfaceFlinger, the render thread and graphics buffers"),
    category("input", 2, "reading and dispatching input"),
    category("view", 3, "frames, layout and drawing in the view system"),
    category("webview", 4, "WebView"),
    category("wm", 5, "the window manager"),
    category("am", 6, "the activity manager, and launches"),
    category("sm", 7, "the sync manager"),
    category("audio", 8, "audio"),
    category("video", 9, "codecs and players"),
    category("camera", 10, "the camera"),
    category("hal", 11, "hardware modules"),
    category("res", 13, "loading resources"),
    category("dalvik", 14, "ART: collections, compilation and contended locks"),
    category("rs", 15, "RenderScript"),
    category("bionic", 16, "the C library and the dynamic linker"),
    category("power", 17, "power management"),
    category("pm", 18, "the package manager"),
    category("ss", 19, "system_server's own work"),
    category("database", 20, "SQLite"),
    category("network", 21, "networking"),
    category("adb", 22, "adb"),
    category("vibrator", 23, "the vibrator"),
    category("aidl", 24, "both sides of AIDL calls"),
    category("nnapi", 25, "the neural networks API"),
    category("rro", 26, "resource overlays"),
    category("thermal", 27, "the thermal service"),
];

/// The categories of atrace that only turn on tracepoints.
const OF_KERNEL: &str = "sched irq irqoff preemptoff i2c freq membus idle disk mmc load sync workq memreclaim \
    regulators binder_driver binder_lock pagecache memory";

/// The categories to turn on, as a mask of tags. With none, only what is written anyway is recorded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Atrace(pub u64);

impl Atrace {
    /// The categories of `--why`.
    pub const USUAL: &str = "gfx,input,view,wm,am,audio,video,camera,hal,dalvik,database,aidl";
}

impl FromStr for Atrace {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.to_ascii_lowercase();
        let names: Vec<_> = text.split([',', ' ', '\t', '\r', '\n']).filter(|name| !name.is_empty()).collect();
        match names[..] {
            [] => return Err("expected categories such as gfx,view, or none".into()),
            ["none"] => return Ok(Self(0)),
            _ => {}
        }
        let mut tags = 0;
        for name in names {
            match CATEGORIES.iter().find(|category| category.name == name) {
                Some(category) => tags |= 1 << category.bit,
                None if name == "none" => return Err("none cannot stand beside a category".into()),
                None if OF_KERNEL.split(' ').any(|known| known == name) => {
                    return Err(format!(
                        "{name} has kernel events and no sections; use --wall, --binder or --why, or name events with -e"
                    ));
                }
                None => {
                    let near = suggestion(name, CATEGORIES.map(|category| category.name));
                    return Err(format!("there is no category '{name}'{near} (`droidperf list atrace` shows them)"));
                }
            }
        }
        Ok(Self(tags))
    }
}
