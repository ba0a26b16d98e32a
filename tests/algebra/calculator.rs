//! The calculator, and through it the comparison with pycute.

use tilex::algebra::{Layout, layout};

use crate::model::offsets;

#[allow(dead_code, reason = "`main` is not called")]
#[path = "../../examples/algebra.rs"]
mod example;

fn answers(input: impl AsRef<[u8]>) -> Vec<String> {
    let mut output = Vec::new();
    example::run(input.as_ref(), &mut output).unwrap();
    String::from_utf8(output).unwrap().lines().map(String::from).collect()
}

#[test]
fn every_lawful_answer_of_pycute_is_matched() {
    let rows: Vec<_> =
        include_str!("pycute.tsv").lines().filter_map(|row| row.split_once('\t')).collect();
    assert!(rows.len() > 700);
    let shape = |layout: &Layout| layout.to_string().split(':').next().map(String::from);
    for (question, expected) in rows {
        let (answer, expected) = (answers(question).concat(), layout(expected));
        let ours: Layout = answer.parse().unwrap_or_else(|_| panic!("{question}: {answer}"));
        if question.starts_with("right_inverse") && ours.size() > expected.size() {
            // pycute stops at a mode that broadcasts or overlaps.
            assert!(layout(question.split(' ').nth(1).unwrap()).left_inverse().is_err());
            continue;
        }
        // This lets only the strides of extents of 1 differ.
        assert_eq!(shape(&ours), shape(&expected), "{question}");
        assert_eq!(offsets(&ours), offsets(&expected), "{question}");
    }
}

#[test]
fn each_operation_answers() {
    for (question, answer) in [
        ("size (4,2):(1,8)", "8"),
        ("cosize (4,2):(1,8)", "12"),
        ("complement 4:2 _24", "(2,3):(1,8)"),
        ("compose (8,8):(1,8) <2:2, 4:1>", "(2,4):(2,8)"),
        ("logical_divide (8,6):(1,8) <4:1 2:1>", "((4,2),(2,3)):((1,4),(8,16))"),
        ("flat_divide (8,6):(1,8) <4:1,2:1>", "(4,2,2,3):(1,8,4,16)"),
        ("blocked_product (2,5):(5,1) (3,4):(1,3)", "((2,3),(5,4)):((5,10),(1,30))"),
        ("raked_product (2,5):(5,1) (3,4):(1,3)", "((3,2),(4,5)):((10,5),(30,1))"),
        ("max_common_vector 32:1 (8,4):(1,12)", "8"),
    ] {
        assert_eq!(answers(question), [answer]);
    }
}

#[test]
fn lines_are_read_as_people_type_them() {
    let input = "\u{feff}compose (6,2):(8,2) (4,3):(3,1)\r\n\r\n# a note\r\
                 \tComposition  (_6, _2) : (8, 2),\u{a0}(4, 3): (3, 1) # again";
    assert_eq!(answers(input), ["((2,2),3):((24,2),8)"; 2]);
}

#[test]
fn a_bad_line_gets_one_error_and_the_next_is_answered() {
    let long = format!("coalesce {}", "(".repeat(100_000));
    for (line, expected) in [
        (&b"transpose 4:1"[..], "unknown operation `transpose`; use one of size,"),
        (b"compose 4:1", "expected `compose A B` or"),
        (b"coalesce 4:1 2:1", "operands found: 2"),
        (b"compose (4,2:(1,4) 2:1", "column 5, expected `,` or `)`"),
        (b"complement 4:2 1,024", "operands found: 3"),
        (b"complement 4:2 -1", "`-1` is not a whole number"),
        (b"zipped_divide 8:1 <2:1", "ends with `>`"),
        (b"coalesce 4:\xff", "column 3"),
        (b"compose (4,6,8):(2,3,5) 6:3", "0,6,7,8,9,15"),
        (long.as_bytes(), "longer than 65536 bytes"),
    ] {
        let lines = answers([line, b"\nsize 4:1"].concat());
        assert!(lines[0].starts_with("error: ") && lines[0].contains(expected), "{}", lines[0]);
        assert_eq!(lines[1..], ["4"]);
    }
    let utf16 = example::run(&b"\xff\xfes\0"[..], Vec::new()).unwrap_err();
    assert!(utf16.to_string().contains("UTF-16"));
}
