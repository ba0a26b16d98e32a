//! What the compiler says of programs that must not build.
//!
//! After a deliberate change of wording, store the new with
//! `TRYBUILD=overwrite cargo test --test ui the_compiler`.
#![cfg(feature = "cuda")]

use std::fs;
use std::path::{Path, PathBuf};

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

#[test]
fn the_compiler_says_what_is_stored() {
    let cases = trybuild::TestCases::new();
    // With a case that passes, trybuild builds and does not only check, so failed proofs show too.
    cases.pass("ui-tests/pass/*.rs");
    failing_cases().iter().for_each(|case| cases.compile_fail(case));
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
        let stored = fs::read_to_string(case.with_extension("stderr")).unwrap();
        let error = stored.split("\n\n").next().unwrap();
        assert_eq!(stored.lines().filter(|line| line.starts_with("error")).count(), 1, "{case:?}");
        assert!(error.lines().count() <= 20, "{case:?} has {} lines", error.lines().count());
        assert!(error.lines().next().unwrap().contains(words), "{case:?} does not say `{words}`");
        checked += 1;
    }
    assert!(checked > 0);
}
