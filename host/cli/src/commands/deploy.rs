use anyhow::Result;

use crate::command::{Command, Setting};
use crate::flags::command;

command! {
    /// Put the device binary at /data/local/tmp/droidperf, unless it is there already.
    #[argh(example = "droidperf deploy && adb shell /data/local/tmp/droidperf list")]
    Deploy: {}
}

impl Command for Deploy {
    const NAME: &str = "deploy";
    const SUMMARY: &str = "put the device binary in /data/local/tmp, for use from adb shell";

    fn run(&self, setting: &Setting<'_>) -> Result<()> {
        setting.choice.deploy()
    }
}
