//! R8's and ProGuard's mapping files, which give obfuscated Java methods their names back.

use std::ops::RangeInclusive;

use rustc_hash::FxHashMap;

use super::debug::{SourceFile, SourcePlace};

/// Lines of an obfuscated method, and the lines of the source that they stand for.
#[derive(Debug, PartialEq)]
struct LineRange {
    obfuscated: RangeInclusive<u32>,
    original: RangeInclusive<u32>,
}

/// `12:15`, or `12`.
fn parse_range(text: &str) -> Option<RangeInclusive<u32>> {
    let (first, last) = text.split_once(':').unwrap_or((text, text));
    Some(first.parse().ok()?..=last.parse().ok()?)
}

/// A class under its original name.
#[derive(Debug, Default, PartialEq)]
struct Class {
    name: String,
    /// By obfuscated name. Methods that differ in their parameters may share one.
    methods: FxHashMap<String, Vec<String>>,
    /// By the obfuscated name of their method. Methods that were moved here from another class have none.
    lines: FxHashMap<String, Vec<LineRange>>,
    file: SourceFile,
}

/// A line such as `12:15:void run(int):80:83 -> a`.
struct MethodLine<'a> {
    /// `12:15`, the lines of the obfuscated method that this stands for. It may be empty.
    lines: &'a str,
    /// With its class, if it was moved or inlined from another.
    original: &'a str,
    obfuscated: &'a str,
    /// `80:83`. An inlined call and its callers have these.
    source_lines: Option<&'a str>,
    /// R8 made this method up, as it does around a lambda.
    is_synthesized: bool,
}

impl<'a> MethodLine<'a> {
    /// `None` for a field.
    fn parse(left: &'a str, obfuscated: &'a str) -> Option<Self> {
        let (before_parameters, rest) = left.split_once('(')?;
        let (lines_and_type, original) = before_parameters.trim_end().rsplit_once(' ')?;
        let lines = lines_and_type.rsplit_once(':').map_or("", |(lines, _)| lines);
        let source_lines = rest.split_once("):").map(|(_, lines)| lines.trim());
        Some(Self { lines, original, obfuscated, source_lines, is_synthesized: false })
    }

    fn range(&self) -> Option<LineRange> {
        let original = parse_range(self.source_lines.unwrap_or(self.lines))?;
        (!self.original.contains('.')).then_some(LineRange { obfuscated: parse_range(self.lines)?, original })
    }

    /// Inlined calls are listed from the innermost, on the same lines as the method that holds them. Methods that
    /// only share a line of the source have no lines of their own after them.
    fn is_inlined_into(&self, next: &Self) -> bool {
        !self.lines.is_empty()
            && self.lines == next.lines
            && self.obfuscated == next.obfuscated
            && self.source_lines.or(next.source_lines).is_some()
    }
}

/// A class, as a mapping file has it.
struct ClassLines<'a> {
    obfuscated: &'a str,
    name: &'a str,
    /// R8 names it in a comment.
    file_name: Option<&'a str>,
    lines: Vec<MethodLine<'a>>,
}

impl Class {
    fn new(&ClassLines { name, file_name, ref lines, .. }: &ClassLines<'_>) -> Self {
        let mut methods = FxHashMap::<_, Vec<_>>::default();
        let mut ranges = FxHashMap::<_, Vec<_>>::default();
        for chain in lines.chunk_by(MethodLine::is_inlined_into) {
            let Some(line) = chain.iter().rfind(|line| !line.is_synthesized).or(chain.last()) else { continue };
            ranges.entry(line.obfuscated.to_owned()).or_default().extend(line.range());
            let originals = methods.entry(line.obfuscated.to_owned()).or_default();
            if !originals.iter().any(|known| known == line.original) {
                originals.push(line.original.to_owned());
            }
        }
        let (package, class) = name.split_at(name.rfind('.').map_or(0, |dot| dot + 1));
        let usual_name = || format!("{}.java", class.split('$').next().unwrap_or(class));
        let path = package.replace('.', "/") + &file_name.map_or_else(usual_name, str::to_owned);
        Self { name: name.to_owned(), methods, lines: ranges, file: SourceFile { path, md5: None } }
    }
}

/// The classes of one or more mapping files, by their obfuscated names.
#[derive(Debug, Default)]
pub struct ProguardMapping {
    classes: FxHashMap<String, Class>,
    /// Two files give one class different meanings, so they are of different builds. The later has won.
    pub has_conflicts: bool,
}

impl ProguardMapping {
    /// Takes in a file's text, or says which of its lines is not of a mapping.
    pub fn add(&mut self, text: &str) -> Result<(), String> {
        let mut classes = Vec::<ClassLines<'_>>::new();
        for (line, number) in text.trim_start_matches('\u{feff}').lines().map(str::trim).zip(1..) {
            if line.starts_with('#')
                && line.contains("com.android.tools.r8.synthesized")
                && let Some(method) = classes.last_mut().and_then(|class| class.lines.last_mut())
            {
                method.is_synthesized = true;
            }
            if let (Some(class), Some((_, rest))) = (classes.last_mut(), line.split_once("\"fileName\":\"")) {
                class.file_name = rest.split('"').next();
            }
            if line.is_empty() || line.starts_with('#') {
                continue;
            }
            let misfit = || format!("line {number} is not of the form `ORIGINAL -> OBFUSCATED`");
            let (left, right) = line.split_once("->").ok_or_else(misfit)?;
            match right.strip_suffix(':') {
                Some(obfuscated) => classes.push(ClassLines {
                    obfuscated: obfuscated.trim(),
                    name: left.trim(),
                    file_name: None,
                    lines: Vec::new(),
                }),
                None => classes.last_mut().ok_or_else(misfit)?.lines.extend(MethodLine::parse(left, right.trim())),
            }
        }
        if classes.is_empty() {
            return Err("it names no class".into());
        }
        for lines in &classes {
            let (obfuscated, class) = (lines.obfuscated, Class::new(lines));
            self.has_conflicts |= self.classes.get(obfuscated).is_some_and(|known| *known != class);
            self.classes.insert(obfuscated.to_owned(), class);
        }
        Ok(())
    }

    /// The source's line for a `place` in the method `name`. `None` where the mapping does not tell which it is.
    pub fn restore_line<'a>(&'a self, name: &str, place: SourcePlace<'a>) -> Option<SourcePlace<'a>> {
        let known = name.rsplit_once('.').and_then(|(class, method)| Some((self.classes.get(class)?, method)));
        let Some((class, method)) = known else { return Some(place) };
        let Some(ranges) = class.lines.get(method) else { return Some(SourcePlace { file: &class.file, ..place }) };
        let range = ranges.iter().find(|range| range.obfuscated.contains(&place.line))?;
        let line = range.original.start().saturating_add(place.line - range.obfuscated.start());
        Some(SourcePlace { file: &class.file, line: line.min(*range.original.end()) })
    }

    /// The original of `package.Class.method`, if its class is known. A recording's names have no
    /// parameters, so where several methods were given one name, all are listed: `Class.read | write`.
    pub fn restore(&self, name: &str) -> Option<String> {
        let (class, method) = name.rsplit_once('.')?;
        let class = self.classes.get(class)?;
        let Some(originals) = class.methods.get(method) else { return Some(format!("{}.{method}", class.name)) };
        // Where R8 has merged classes, each method needs its own.
        if originals.iter().any(|original| original.contains('.')) {
            let whole = |it: &String| if it.contains('.') { it.clone() } else { format!("{}.{it}", class.name) };
            return Some(originals.iter().map(whole).collect::<Vec<_>>().join(" | "));
        }
        Some(format!("{}.{}", class.name, originals.join(" | ")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MAPPING: &str = "\
# compiler: R8
com.shop.Cart -> a.b:
# {\"id\":\"sourceFile\",\"fileName\":\"Cart.kt\"}
    int total -> a
    1:4:void add(com.shop.Item):20:23 -> a
    5:5:int com.shop.Item.price():7:7 -> a
    5:5:void add(com.shop.Item):24 -> a
    1:2:void read(java.io.File) -> b
    3:9:void write(int) -> b
    void com.shop.Util.log() -> c

com.shop.Main -> com.shop.Main:
    void onCreate() -> d
";

    fn restored(text: &str, names: &[&str]) -> Vec<Option<String>> {
        let mut mapping = ProguardMapping::default();
        mapping.add(text).unwrap();
        names.iter().map(|name| mapping.restore(name)).collect()
    }

    #[test]
    fn methods_get_their_names_back_however_the_file_was_saved() {
        let names = ["a.b.a", "a.b.b", "a.b.c", "a.b.<init>", "com.shop.Main.d", "a.c.a"];
        let expected = [
            Some("com.shop.Cart.add"),
            Some("com.shop.Cart.read | write"),
            Some("com.shop.Util.log"),
            Some("com.shop.Cart.<init>"),
            Some("com.shop.Main.onCreate"),
            None,
        ];
        for text in [MAPPING.to_owned(), format!("\u{feff}{}", MAPPING.replace('\n', " \r\n").replace("    ", "\t"))] {
            assert_eq!(restored(&text, &names), expected.map(|it| it.map(str::to_owned)));
        }
    }

    #[test]
    fn lines_are_those_of_the_source_or_none() {
        let mut mapping = ProguardMapping::default();
        mapping.add(MAPPING).unwrap();
        let file = SourceFile { path: "SourceFile".into(), md5: None };
        let line = |name, line| {
            mapping
                .restore_line(name, SourcePlace { file: &file, line })
                .map(|it| format!("{}:{}", it.file.path, it.line))
        };
        assert_eq!(line("a.b.a", 3).unwrap(), "com/shop/Cart.kt:22");
        assert_eq!(line("a.b.a", 5).unwrap(), "com/shop/Cart.kt:24");
        assert_eq!(line("a.b.b", 7).unwrap(), "com/shop/Cart.kt:7");
        assert_eq!(line("x.y.z", 7).unwrap(), "SourceFile:7");
        assert_eq!([line("a.b.a", 6), line("a.b.c", 1)], [None, None]);
    }

    #[test]
    fn overloads_merged_classes_and_lambdas_keep_the_programs_own_names() {
        let text = "app.Basket -> a:
            3:3:int getCount() -> a
            3:3:void setCount(int) -> a
            1:4:void app.Logger.flush():10:13 -> b
            5:9:void add(int):40:44 -> b
            1:5:void lambda$checkout$0():40:44 -> run
            1:5:void run():0 -> run
              # {\"id\":\"com.android.tools.r8.synthesized\"}";
        let expected =
            ["app.Basket.getCount | setCount", "app.Logger.flush | app.Basket.add", "app.Basket.lambda$checkout$0"];
        assert_eq!(restored(text, &["a.a", "a.b", "a.run"]), expected.map(|it| Some(it.to_owned())));
    }

    #[test]
    fn another_kind_of_file_is_refused() {
        assert!(ProguardMapping::default().add("a -> b:\n-keep class x\n").unwrap_err().contains("line 2"));
        assert!(ProguardMapping::default().add("\n").is_err());
    }
}
