use proptest::prelude::*;
use tilex::AlgebraError;
use tilex::algebra::{Layout, MAX_DEPTH, MAX_MODES, layout};

use crate::model::{layouts, modes, offsets, seeded};

fn refusal(text: &str) -> String {
    Layout::parse(text).unwrap_err().to_string()
}

#[test]
fn other_spellings_print_as_the_plain_one() {
    for text in [
        "(_4,(_2,_3)):(_1,(_4,8))",
        " ( 4 , (2, 3) )\t:\u{a0}(1, (4, 8))\r\n",
        "(4,(2,3,),):(1,(4,08))",
    ] {
        assert_eq!(layout(text).to_string(), "(4,(2,3)):(1,(4,8))");
    }
    assert_eq!(layout("(4,):(1,)").to_string(), "(4):(1)");
}

#[test]
fn malformed_text_is_refused_with_its_column() {
    for (text, expected) in [
        ("", "column 1, expected a whole number"),
        ("(4,2)", "column 6, expected `:`"),
        ("(4,2:(1,4)", "column 5, expected `,` or `)`"),
        ("(4 2):(1,4)", "column 4, expected `,` or `)`"),
        ("(4,,2):(1,4)", "column 4, expected a whole number"),
        ("():()", "column 2, expected a whole number"),
        ("4:-1", "column 3, expected a number that is not negative"),
        ("4:_-1", "column 4, expected a number that is not negative"),
        ("4:1.5", "column 4, expected the end"),
        ("4:1)", "column 4, expected the end"),
        ("\u{a0}4:×", "column 4, expected a whole number"),
        ("4:99999999999999999999", "number at column 3 is too large"),
        ("(4,2):(1,4,8)", "differ at mode 1 (extents: 2, strides: 3)"),
        ("((4,2),3):(1,(4,8))", "differ at mode 0"),
        ("(4):1", "differ at mode 0"),
        ("(4,0):(1,4)", "mode 1 (0:4) has no elements"),
        ("(4294967296,4294967296):(0,0)", "too large: mode 1 (4294967296:0)"),
        ("2:18446744073709551615", "too large: mode 0"),
    ] {
        assert!(refusal(text).contains(expected), "{text:?}: {}", refusal(text));
    }
    assert!(Layout::new(&[4, 2], &[1]).unwrap_err().to_string().contains("extents: 2, strides: 1"));
}

#[test]
fn the_limits_are_exact() {
    let both = |side: String| Layout::parse(&format!("{side}:{side}"));
    let nested = |depth| both(format!("{}2{}", "(".repeat(depth), ")".repeat(depth)));
    let listed = |count| both(format!("({})", "1,".repeat(count)));
    assert_eq!(Layout::tuple(&[nested(MAX_DEPTH).unwrap()]), Err(AlgebraError::TooDeep));
    assert_eq!(listed(MAX_MODES).unwrap().rank(), MAX_MODES);
    for excess in [1, 1_000_000] {
        assert_eq!(nested(MAX_DEPTH + excess), Err(AlgebraError::TooDeep));
        assert_eq!(listed(MAX_MODES + excess), Err(AlgebraError::TooManyModes));
    }
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn a_layout_is_its_text_its_offsets_and_its_modes(a in layouts(4)) {
        prop_assert_eq!(a.to_string().parse(), Ok(a));
        let expected = offsets(&a);
        prop_assert!(a.offsets().eq(expected.iter().copied()));
        prop_assert!((0..=a.size()).all(|i| a.offset(i) == expected.get(i).copied()));
        prop_assert_eq!(a.cosize(), expected.iter().max().unwrap() + 1);
        prop_assert!(a.rank() == 1 || Layout::tuple(&modes(&a)) == Ok(a));
        prop_assert!(modes(&a.reverse_modes()).iter().eq(modes(&a).iter().rev()));
        prop_assert_eq!(a.reverse_modes().reverse_modes(), a);
    }

    #[test]
    fn damaged_text_is_refused_or_read_as_written(a in layouts(4), at in 0..30usize, with in 0..8usize) {
        let mut text = a.to_string();
        let at = at % text.len();
        text.replace_range(at..=at, ["", "(", ")", ",", ":", "7", "é", "(("][with]);
        match Layout::parse(&text) {
            Ok(read) => prop_assert_eq!(read.to_string(), text.replace(",)", ")")),
            Err(error) => prop_assert_ne!(&text, &a.to_string(), "{}", error),
        }
    }
}
