use crate::support::Desk;

/// Page faults would not do: the change must be found through real sampling noise.
#[test]
fn diff_tells_a_slower_function_from_noise() {
    let desk = Desk::new();
    desk.sh("cc -O2 $ROOT/tests/programs/shares.c -o shares");
    // The four run side by side on one CPU, so that the machine's speed is the same for all.
    desk.sh("for run in a:100 b:100 slower:120 slowest:160; do
                 taskset -c 0 droidperf --local record -e cpu-clock:u -F 10000 -o ${run%:*} ./shares ${run#*:} &
             done; wait");
    let changed = |after: &str| {
        let rows = desk.run(&format!("diff --json a {after}")).json()["events"][0]["rows"].take();
        let rows = rows.as_array().unwrap().iter().filter(|row| row["significant"] == true);
        rows.map(|row| row["symbol"].to_string()).collect::<Vec<_>>().join(" ")
    };
    assert_eq!((changed("b"), changed("slower")), (String::new(), "\"changed\"".to_owned()));
    desk.attempt("droidperf diff --fail-above 5 a b").exits(3).says("record -r");
    desk.attempt("droidperf diff --fail-above 5 a slowest").exits(1).says("changed");

    for (recordings, hue) in [("a slowest", "hsl(5,"), ("slowest a", "hsl(215,")] {
        desk.run(&format!("diff {recordings} -o change.svg"));
        let colour_of = |name: &str| {
            let rect = format!("//*[*[local-name()='text']='{name}']/*[local-name()='rect']");
            desk.sh(&format!(r#"xmllint --xpath "string({rect}/@fill)" change.svg"#))
        };
        colour_of("changed").says(hue);
        colour_of("steady").lacks("hsl");
    }
    desk.refuses("diff a b -o change.html", 2, ".svg");
}

#[test]
fn an_interrupted_command_leaves_no_file() {
    let desk = Desk::new();
    desk.sh("mkdir out && mkfifo recording");
    for signal in ["INT", "TERM", "KILL"] {
        // The pipe opens once `export` reads it, which is after it has made its output.
        // A job in the background would otherwise ignore SIGINT.
        let status = desk.sh(&format!(
            "env --default-signal droidperf export --format folded -i recording -o out/stacks & exec 3>recording
             kill -{signal} $!; wait $! || kill -l $?"
        ));
        assert_eq!(status.out.trim(), signal);
        assert_eq!(desk.sh("ls -A out").out, "");
    }
}

#[test]
fn a_written_file_has_the_usual_permissions() {
    let desk = Desk::with_recording();
    assert_eq!(desk.sh("umask 022; droidperf archive -o packed; stat -c %a packed").out, "644\n");
}

#[test]
fn a_temporary_folder_without_room_is_not_called_a_damaged_archive() {
    let desk = Desk::with_recording();
    for lack_of_room in ["export TMPDIR=$PWD/missing", "trap '' XFSZ; ulimit -f 4"] {
        desk.attempt(&format!("{lack_of_room}; droidperf report")).exits(1).says("TMPDIR").lacks("damaged");
    }
}
