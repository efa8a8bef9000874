//! What `annotate` and `report` make of debug information, however the toolchain has left it.

use crate::support::Desk;

const RECORD: &str = "droidperf --local record -g -e cpu-clock:u ./program";
const INLINED_STACK: &str = ";main;outer;middle_step;inner_step";

/// Has `inlining.c`, and a recording of `program`, which `build` makes.
fn recorded(build: &str) -> Desk {
    let desk = Desk::new();
    desk.sh(&format!("cp $ROOT/tests/programs/inlining.c . && {build} && {RECORD}"));
    desk
}

fn has_inlined_frames(desk: &Desk, flags: &str) -> bool {
    desk.stacks(flags).iter().any(|(stack, _)| stack.ends_with(INLINED_STACK))
}

#[test]
fn a_source_file_that_changed_after_the_build_is_not_shown_in_silence() {
    let edit = "sed -i '1i /* a new line */' inlining.c && touch -d '+5 seconds' inlining.c";
    let with_checksums = recorded("clang -O2 -gdwarf-5 inlining.c -o program");
    with_checksums.sh("touch -d '+5 seconds' inlining.c");
    with_checksums.run("annotate outer").says("the hot line").lacks("Warning");
    with_checksums.sh(&format!("mkdir then && sed 's/$/\\r/' inlining.c >then/inlining.c && {edit}"));
    with_checksums.run("annotate outer").says("inlining.c has changed since the build").lacks("sink");
    with_checksums.run("annotate outer --source-dir then").says("the hot line").lacks("Warning");

    let without = recorded("cc -O2 -gdwarf-4 inlining.c -o program");
    without.run("annotate outer").lacks("Warning");
    without.sh(edit);
    without.run("annotate outer").says("inlining.c is newer than the binary");
    without.sh(&format!("touch inlining.c && cc -O2 -gdwarf-4 inlining.c -o program && {RECORD}"));
    without.run("annotate outer").says("the hot line").lacks("Warning");
}

#[test]
fn an_inlined_function_is_annotated_where_it_was_inlined() {
    let desk = recorded("cc -O2 -g inlining.c -o program");
    desk.run("annotate inner_step").says("inner_step, inlined in outer").says("the hot line").lacks("0x1234567");
    desk.run("annotate outer").says("0x1234567");
    desk.run("annotate inlined_caller").says("inlined_caller, inlined in main").says("<leaf>").lacks("<outer>");
    let function = desk.annotate("middle_step");
    assert_eq!((&function["symbol"], &function["inlined_symbol"]), (&"outer".into(), &"middle_step".into()));
    desk.refuses("annotate no_step", 1, "no function is called");
}

#[test]
fn folded_functions_are_named_together_and_show_one_source() {
    let desk = Desk::new();
    let names = ["aa_decode", "encode", "zz_decode"];
    let twins = names.map(|name| {
        format!("__attribute__((noinline)) void {name}(long n) {{\nwhile (n--) sink += n; /* in {name} */\n}}\n")
    });
    let main = "int main(int c) { if (c > 5) aa_decode(c), zz_decode(c); encode(60000000); }";
    desk.write("twins.c", format!("volatile long sink;\n{}{main}", twins.concat()));
    for linker in ["lld", "gold"] {
        desk.sh(&format!(
            "cc -O1 -g -ffunction-sections -fuse-ld={linker} -Wl,--icf=all twins.c -o program && {RECORD}"
        ));
        desk.run("report").says("may be any of aa_decode, encode, zz_decode");
        let listing = desk.run("annotate encode").says("shared by aa_decode, encode, zz_decode");
        let shown: Vec<_> = names.iter().filter(|name| listing.out.contains(&format!("/* in {name} */"))).collect();
        assert_eq!(shown.len(), 1, "{listing}");
        listing.says(&format!("The source is that of {}.", shown[0]));
    }
    desk.sh(&format!("cc -O1 -g twins.c -o program && {RECORD}"));
    desk.run("report").lacks("may be any of");
}

/// The linker moves the description of `unused` to address 0, from where it reaches over all the real code.
#[test]
fn code_that_the_linker_discarded_gives_no_frame_and_no_line() {
    let desk = Desk::new();
    let unused = "extern volatile unsigned long sink;
        static inline __attribute__((always_inline)) void ghost(void) { __asm__(\".fill 40000, 1, 0x90\"); sink++; }
        void unused(void) { ghost(); }\n";
    desk.write("unused.c", unused);
    for linker in ["bfd", "gold", "lld"] {
        desk.sh(&format!(
            "cat unused.c $ROOT/tests/programs/inlining.c >both.c
             cc -O2 -g -ffunction-sections -Wl,--gc-sections -fuse-ld={linker} both.c -o program && {RECORD}"
        ));
        assert!(has_inlined_frames(&desk, ""), "{linker}");
        desk.run("export --format folded").lacks("ghost");
        desk.run("annotate outer").says("the hot line").lacks("ghost");
    }
}

#[test]
fn split_debug_information_is_found_or_asked_for_and_goes_into_archives() {
    for (compiler, packer) in [("clang -gdwarf-5", "llvm-dwp"), ("cc -gdwarf-4", "dwp")] {
        let desk = recorded(&format!("{compiler} -O2 -gsplit-dwarf -c inlining.c && cc inlining.o -o program"));
        assert!(has_inlined_frames(&desk, ""), "{compiler}");
        desk.sh(&format!(
            "droidperf archive -o by-dwo && mkdir dwo dwp
             {packer} inlining.dwo -o dwp/program.dwp && mv inlining.dwo dwo/
             droidperf archive --symfs dwp -o by-dwp"
        ));
        assert!(!has_inlined_frames(&desk, ""), "{compiler}");
        desk.run("report").says("/inlining.dwo, which was not found; pass --symfs");
        for flags in ["--symfs dwo", "--symfs dwp", "-i by-dwo", "-i by-dwp"] {
            assert!(has_inlined_frames(&desk, flags), "{compiler} {flags}");
        }
        desk.sh(&format!("sed -i s/inner_step/other_step/ inlining.c && {compiler} -O2 -gsplit-dwarf -c inlining.c"));
        desk.run("report").says("/inlining.dwo, which is from another build").lacks("other_step");
    }
}

#[test]
fn debug_information_that_binaries_share_is_found_or_asked_for() {
    for form in ["", "--dwarf-5"] {
        let desk = recorded(&format!(
            "cc -O2 -g inlining.c -o program && cp program twin && dwz {form} -m common.debug -M $PWD/common.debug program twin"
        ));
        assert!(has_inlined_frames(&desk, ""), "{form}");
        desk.sh("mkdir elsewhere && mv common.debug elsewhere/");
        desk.run("report").says("/common.debug, which was not found");
        assert!(has_inlined_frames(&desk, "--symfs elsewhere"), "{form}");
    }
}

#[test]
fn debug_information_is_read_however_it_is_compressed_or_optimised() {
    for flags in ["zlib", "zlib-gnu", "zstd", "none -flto"] {
        let desk = recorded(&format!("cc -O2 -g inlining.c -o program -Wl,--compress-debug-sections={flags}"));
        assert!(desk.stacks("").iter().any(|(stack, _)| stack.ends_with(";middle_step;inner_step")), "{flags}");
        desk.run("annotate inner_step").says("the hot line");
    }
}

#[test]
fn a_missing_debug_file_is_named() {
    let desk = recorded(
        "cc -O2 -g inlining.c -o program && mkdir away && objcopy --only-keep-debug program away/program.dbg
         objcopy -g --add-gnu-debuglink=away/program.dbg program",
    );
    desk.run("annotate outer").says("its debug file program.dbg was not found");
    desk.run("annotate outer --symfs away").says("the hot line").lacks("Warning");
}

#[test]
fn lines_and_inlined_calls_agree_with_addr2line() {
    let desk = Desk::new();
    desk.write(
        "sorting.cpp",
        "#include <algorithm>\n#include <vector>
         int main() { std::vector<unsigned> v(2000000); unsigned n = 1;
                      for (auto &x : v) x = n = n * 1664525 + 1013904223; std::sort(v.begin(), v.end()); }",
    );
    desk.sh(&format!("g++ -O2 -g sorting.cpp -o program && {RECORD}"));
    let function = desk.annotate("--no-demangle --dsos program");
    let instructions = function["instructions"].as_array().unwrap();
    let addresses: Vec<_> = instructions.iter().map(|it| format!("{:#x}", it["address"].as_u64().unwrap())).collect();
    let oracle = desk.sh(&format!("llvm-addr2line -fi --output-style=JSON -e program {}", addresses.join(" "))).json();
    assert!(instructions.iter().filter(|it| it["inlined"].is_string()).count() > 20);
    for (instruction, expected) in instructions.iter().zip(oracle.as_array().unwrap()) {
        let frames = expected["Symbol"].as_array().unwrap();
        assert_eq!(instruction["line"].as_u64().unwrap_or(0), frames[0]["Line"].as_u64().unwrap(), "{instruction}");
        let inlined = if frames.len() > 1 { frames[0]["FunctionName"].as_str() } else { None };
        assert_eq!(instruction["inlined"].as_str(), inlined, "{instruction}");
    }
}

#[test]
fn sources_of_a_windows_build_are_found() {
    let desk = recorded(
        r#"mkdir -p tree/src && mv inlining.c tree/src/
           { echo '#line 1 "C:\\Work\\app\\src\\inlining.c"'; cat tree/src/inlining.c; } >w.c && cc -O2 -g w.c -o program"#,
    );
    desk.run("annotate outer").says(" inlining.c:5").lacks("the hot line");
    desk.run("annotate outer --source-dir tree").says("the hot line");
    desk.run("annotate outer --prefix-map c:/work/app=tree").says("the hot line");
}

#[test]
fn a_library_that_perf_saw_only_as_a_caller_gets_its_debug_file() {
    let desk = Desk::new();
    desk.write("lib.c", "static void hidden(void (*f)(void)) { f(); } void enter(void (*f)(void)) { hidden(f); }");
    desk.write(
        "main.c",
        "void enter(); volatile long s; void spin() { while (s < 40000000) s++; } int main() { enter(spin); }",
    );
    desk.sh("cc -g -shared -fPIC -nostartfiles -Wl,--build-id lib.c -o libl.so && cc main.c -L. -ll -Wl,-rpath,$PWD
         mkdir symbols && objcopy --only-keep-debug libl.so symbols/any-name && strip libl.so
         perf record -q -N -e cpu-clock:u -g ./a.out");
    assert!(desk.stacks("--symfs symbols").iter().any(|(stack, _)| stack.ends_with(";enter;hidden;spin")));
}

#[test]
fn the_flags_of_perf_annotate_have_their_effect() {
    let desk = recorded("cc -O2 -g $PWD/inlining.c -o program");
    desk.run("annotate outer").lacks("// inlining.c").lacks("/inlining.c:").says("% lost");
    desk.run("annotate -l outer").says("// inlining.c:5");
    desk.run("annotate -P outer").says("/inlining.c:5");
    desk.run("annotate -q outer").lacks("% lost");
    desk.run("annotate -v outer").says("(build id ");
    let names = |limit: u32| {
        let functions = desk.run(&format!("annotate --json --dsos program --percent-limit {limit}")).json();
        let functions = functions["functions"].as_array().unwrap().iter();
        functions.map(|it| it["symbol"].as_str().unwrap().to_owned()).collect::<Vec<_>>()
    };
    let report = desk.report("--sort symbol");
    let between = 50 * (report.of("outer") + report.of("leaf")) / report.total();
    assert_eq!(
        names(between as u32),
        [report.rows().iter().max_by_key(|row| row["samples"].as_u64()).unwrap()["symbol"].as_str().unwrap()]
    );
    assert!(names(0).contains(&"leaf".into()) && names(0).contains(&"outer".into()));
    desk.sh("rm -r program cache");
    desk.refuses("annotate outer", 1, "cannot annotate");
    desk.run("annotate --skip-missing outer").lacks("cannot annotate");
    desk.refuses("annotate --objdump x", 2, "its own disassembler");
}
