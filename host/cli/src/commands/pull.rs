use std::path::PathBuf;

use anyhow::Result;
use dp_args::protocol::is_staged_recording;

use crate::command::{Command, Setting};
use crate::flags::command;
use crate::transfer::{Origin, Output, cache_libraries};

command! {
    /// Fetch a recording that was made on the device, and the libraries that it hit.
    #[argh(example = "droidperf pull /data/local/tmp/perf.data -o boot.data")]
    Pull: {
        /// the file to write (default: perf.data); an existing one is kept as FILE.old
        #[argh(option, short = 'o', arg_name = "file", default = "\"perf.data\".into()")]
        pub output: PathBuf,
        /// the debuggable app that was recorded, for its private libraries
        #[argh(option, arg_name = "package")]
        pub app: Option<String>,
        #[argh(positional)]
        pub device_file: String,
    }
}

impl Command for Pull {
    const NAME: &str = "pull";
    const SUMMARY: &str = "fetch a recording from the device, with its libraries";

    fn run(&self, setting: &Setting<'_>) -> Result<()> {
        let output = Output::create(&self.output)?;
        let device = setting.choice.connect()?;
        let origin = Origin { device: Some(device.clone()), app: self.app.clone(), shows_progress: true };
        cache_libraries(&origin, &origin.pull_recording(&self.device_file, output)?.header, &[])?;
        // It was to be fetched and removed by a run that did not get that far.
        if is_staged_recording(&self.device_file) {
            device.remove(&self.device_file)?;
        }
        Ok(())
    }
}
