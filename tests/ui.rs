//! What the compiler says of programs that must not build.
//!
//! The first line of each error is checked on every toolchain, and the whole text on the one that stored it.
//! After a deliberate change of wording, store the new there with
//! `TRYBUILD=overwrite cargo test --test ui the_compiler`.
#![cfg(feature = "cuda")]

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// The compiler that stored the messages. It had no rust-src.
const PINNED: &str = "rustc 1.95.";

/// The cases that must fail, relative to the package.
fn failing_cases() -> Vec<PathBuf> {
    let entries =
        |folder: PathBuf| fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut cases: Vec<_> = entries("ui-tests".into())
        .filter(|folder| folder.is_dir() && !folder.ends_with("pass"))
        .flat_map(entries)
        .filter(|file| file.extension().is_some_and(|extension| extension == "rs"))
        .collect();
    cases.sort();
    cases
}

fn ask_rustc(flag: &str) -> String {
    let output = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into())).arg(flag).output();
    String::from_utf8(output.unwrap().stdout).unwrap().trim().into()
}

/// The messages beside a case. A new case has none yet.
fn messages(case: &Path) -> String {
    fs::read_to_string(case.with_extension("stderr")).unwrap_or_default()
}

/// The first line of each error. Compilers differ in how often they repeat one.
fn first_lines(case: &Path) -> Vec<String> {
    let messages = messages(case);
    let mut lines: Vec<_> = messages.lines().filter(|line| line.starts_with("error")).collect();
    lines.dedup();
    lines.into_iter().map(String::from).collect()
}

fn check_whole_text(cases: &[PathBuf]) {
    let run = trybuild::TestCases::new();
    // With a case that passes, trybuild builds and does not only check, so failed proofs show too.
    run.pass("ui-tests/pass/*.rs");
    run.pass(followed_suggestions());
    cases.iter().for_each(|case| run.compile_fail(case));
}

/// trybuild compares only whole texts, so it is made to store its messages beside copies of the cases.
fn check_first_lines(cases: &[PathBuf]) {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("first-lines");
    let _ = fs::remove_dir_all(&folder);
    fs::create_dir_all(&folder).unwrap();
    // SAFETY: the other test reads the environment only through `std`, which locks it.
    unsafe { env::set_var("TRYBUILD", "overwrite") };
    let run = trybuild::TestCases::new();
    for case in cases {
        let copy = folder.join(case);
        fs::create_dir_all(copy.parent().unwrap()).unwrap();
        fs::copy(case, &copy).unwrap();
        run.compile_fail(copy);
    }
    fs::write(folder.join("pass.rs"), "fn main() {}").unwrap();
    run.pass(folder.join("pass.rs"));
    drop(run);

    let faults: Vec<_> = cases
        .iter()
        .map(|case| (case, first_lines(case), first_lines(&folder.join(case))))
        .filter(|(_, stored, said)| stored != said || said.is_empty())
        .map(|(case, stored, said)| format!("{case:?}\n  stored: {stored:?}\n  said:   {said:?}"))
        .collect();
    assert!(faults.is_empty(), "the first lines differ:\n{}", faults.join("\n"));
}

#[test]
fn the_compiler_says_what_is_stored() {
    // ndarray has a `View` and a `RowMajor` too, so beside it the compiler writes ours with their paths.
    let is_pinned = ask_rustc("--version").starts_with(PINNED) && !cfg!(feature = "ndarray-017");
    let has_source = Path::new(&ask_rustc("--print=sysroot")).join("lib/rustlib/src").exists();
    // With rust-src, a message that points into the standard library also quotes it.
    let (whole, mut rest): (Vec<_>, Vec<_>) = failing_cases()
        .into_iter()
        .partition(|case| is_pinned && !(has_source && messages(case).contains("$RUST")));
    check_whole_text(&whole);
    // One case goes both ways, so that the pinned toolchain tests the other way too.
    rest.extend(whole.into_iter().take(1));
    // trybuild skips the cases that its `trybuild=text` arguments do not name.
    let named: Vec<_> =
        env::args().filter_map(|a| Some(a.strip_prefix("trybuild=")?.to_owned())).collect();
    rest.retain(|case| {
        named.is_empty() || named.iter().any(|text| case.to_string_lossy().contains(text))
    });
    check_first_lines(&rest);
}

/// A case that starts `// error: words` has one error, of at most 20 lines, whose first has the words.
/// Every case in `expr` must start so.
#[test]
fn errors_are_single_short_and_clear() {
    let mut checked = 0;
    for case in failing_cases() {
        let source = fs::read_to_string(&case).unwrap();
        let Some(words) = source.lines().next().and_then(|line| line.strip_prefix("// error: "))
        else {
            assert_ne!(case.parent(), Some(Path::new("ui-tests/expr")), "{case:?} names no error");
            continue;
        };
        let stored = messages(&case);
        let error: Vec<_> = stored.lines().take_while(|line| !line.is_empty()).collect();
        assert_eq!(stored.lines().filter(|line| line.starts_with("error")).count(), 1, "{case:?}");
        assert!(error.len() <= 20, "{case:?} has {} lines", error.len());
        assert!(error[0].contains(words), "{case:?} does not say `{words}`");
        checked += 1;
    }
    assert!(checked > 0);
}

#[test]
fn no_line_is_over_240_columns() {
    // trybuild passes `--verbose`. Without it, the compiler shortens the types in these lines to fit the terminal.
    let shortened =
        ["= note: required for `", "note: the above error was encountered while instantiating `"];
    for case in failing_cases() {
        for line in messages(&case).lines() {
            let is_shortened = shortened.iter().any(|start| line.trim_start().starts_with(start));
            assert!(line.chars().count() <= 240 || is_shortened, "{case:?}: {line}");
        }
    }
}

#[test]
fn each_error_points_into_the_users_program() {
    for case in failing_cases() {
        assert!(messages(&case).contains("--> ui-tests/"), "{case:?}");
    }
}

/// The program of a case with each suggestion followed, if the compiler makes any.
fn with_suggestions_followed(case: &Path) -> Option<String> {
    let (source, messages) = (fs::read_to_string(case).unwrap(), messages(case));
    let (mut program, mut is_changed) = (Vec::from_iter(source.lines()), false);
    // A suggestion is a heading, an empty gutter, and a numbered line of the program as it should be.
    for lines in Vec::from_iter(messages.lines()).windows(3) {
        if lines[0].starts_with("help: ") && lines[1].trim() == "|" {
            let (number, line) = lines[2].split_once(" | ").expect("a suggestion changes one line");
            (program[number.trim().parse::<usize>().unwrap() - 1], is_changed) = (line, true);
        }
    }
    is_changed.then(|| program.join("\n"))
}

/// One program of all the cases that have suggestions. A private path in one does not compile.
fn followed_suggestions() -> PathBuf {
    // The compiler leaves out the path of a name that only one item has.
    let imports = "use tilex::{*, typenum::{B0, B1, UInt, UTerm}};";
    let mut cases = failing_cases();
    // It lacks two bounds, and its suggestion makes it `generic_blocked_in_a_shape`, which is told of the other.
    cases.retain(|case| !case.ends_with("generic_blocked_unsigned.rs"));
    let modules: Vec<_> = (cases.iter().filter_map(|case| with_suggestions_followed(case)))
        .enumerate()
        .map(|(index, program)| format!("mod case_{index} {{\n{imports}\n{program}\n}}\n"))
        .collect();
    assert!(!modules.is_empty(), "no suggestion was recognised");
    let file = Path::new(env!("CARGO_TARGET_TMPDIR")).join("followed_suggestions.rs");
    fs::write(&file, format!("#![allow(unused)]\n{}fn main() {{}}", modules.concat())).unwrap();
    file
}

/// Checks that a case has one error, and returns it.
fn single_error(case: &Path) -> String {
    let error = messages(case);
    assert_eq!(error.lines().filter(|line| line.starts_with("error")).count(), 1, "{case:?}");
    error
}

/// `tests/layout/generic.rs` runs each with its suggestion followed.
#[test]
fn errors_in_generic_code_name_only_public_items() {
    let mut cases = failing_cases();
    cases.retain(|case| case.file_name().unwrap().to_string_lossy().starts_with("generic_"));
    assert!(!cases.is_empty());
    for case in cases {
        // The compiler gives a private item its whole path.
        let error = single_error(&case);
        assert!(!error.contains("::expr::") && !error.contains("::layout::"), "{case:?}");
    }
}

#[test]
fn a_bare_const_generic_is_told_of_the_braces() {
    assert!(messages(Path::new("ui-tests/generic/bare_const_generic")).contains("`{Const<N>}`"));
}

#[test]
fn common_mistakes_get_advice_and_no_bound_to_add() {
    for (case, advice) in [
        ("expr/eval_of_a_generic_operand", "where Add<E, U1>: EvalAt<U3>"),
        ("formula/bare_comparison", "x.gt(0.0)"),
        ("formula/float_coordinate", "x.floor().to::<i32>()"),
        ("formula/integer_for_a_float", "x.to::<f32>()"),
        ("formula/mixed_types", "x.to::<f32>()"),
        ("formula/output_as_a_value", "y.get()"),
        ("formula/usize_for_a_position", "n as u64"),
        ("generic/chain", "bound the whole chain"),
        ("generic/host_number", "Value::from(0.5).to::<T>()"),
        ("formula/read_of_a_written_table", "use `add`"),
        ("op/step_after_a_reduction", "device.map_reduce("),
    ] {
        let error = single_error(&Path::new("ui-tests").join(case));
        assert!(error.contains(advice) && !error.contains("help: consider"), "{case}");
    }
}
