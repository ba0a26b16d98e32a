//! `examples/pagerank`, against a plain loop in f64.

#[path = "../../examples/pagerank/edges.rs"]
mod edges;
#[path = "../../examples/pagerank/graph.rs"]
mod graph;

use std::collections::BTreeMap;

use tilex::{Device, Result};

on_every_device!(ranks_are_those_of_a_plain_loop);

fn plain_ranks(ends: &[i64]) -> BTreeMap<i64, f64> {
    let mut degrees: BTreeMap<i64, f64> = ends.iter().map(|&id| (id, 0.0)).collect();
    ends.iter().step_by(2).for_each(|source| *degrees.get_mut(source).unwrap() += 1.0);
    let all = |rank: f64| degrees.keys().map(|&id| (id, rank / degrees.len() as f64)).collect();
    (0..200).fold(all(1.0), |ranks: BTreeMap<i64, f64>, _| {
        let dead: f64 =
            ranks.iter().filter(|(id, _)| degrees[id] == 0.0).map(|(_, rank)| rank).sum();
        let mut next: BTreeMap<i64, f64> = all(0.15 + 0.85 * dead);
        for [source, target] in ends.as_chunks().0 {
            *next.get_mut(target).unwrap() += 0.85 * ranks[source] / degrees[source];
        }
        next
    })
}

fn ranks_are_those_of_a_plain_loop<D: Device>(dev: &D) -> Result<()> {
    // It has hubs, dead ends, repeated edges, loops, and ids that are negative or need 64 bits.
    let edge =
        |k: i64| [k * k % 211, (k * 7919 % 997).pow(3) / 3_000_000].map(|node| (node - 9) << 33);
    for ends in [vec![7, 7], vec![5, 3, 5, 3, 5, 9], (0..1500).flat_map(edge).collect()] {
        let expected = plain_ranks(&ends);
        let graph = graph::Graph::new(dev, &dev.tensor(&ends, (ends.len(),))?)?;
        let (ranks, _) = graph.ranks(dev)?;
        assert!(dev.read(&graph.ids)?.iter().eq(expected.keys()));
        let mut found: Vec<_> = expected.keys().copied().zip(dev.read(&ranks)?).collect();
        let error: f64 =
            found.iter().map(|(id, rank)| (f64::from(*rank) - expected[id]).abs()).sum();
        assert!(error < 1e-5, "{error}");
        found.sort_by(|a, b| b.1.total_cmp(&a.1));
        found.truncate(10);
        assert_eq!(graph.best(dev, &ranks, 10)?, found);
    }
    Ok(())
}

#[test]
fn a_list_is_read_as_people_save_it() {
    for text in [
        "# FromNodeId\tToNodeId\n1\t20\n-3\t1\n",
        "\u{feff}1,20\r\n,\r\n\"-3\",\"1\"",
        "# old\r1;20\r-3;1\r",
        "  1   20  # the first\n\n-3, +1,\n",
    ] {
        assert_eq!(edges::parse(text), Ok(vec![1, 20, -3, 1]), "{text:?}");
    }
}

#[test]
fn a_bad_line_is_named() {
    for line in ["3", "3 4 5", "from,to", "3 4.0", "#N/A,4", "3 9223372036854775808"] {
        let message = edges::parse(&format!("# edges\r\n1 2\r\n{line}\r\n")).unwrap_err();
        assert!(message.starts_with("line 3: ") && message.contains(line), "{message}");
    }
    assert_eq!(edges::parse("# nothing\n").unwrap_err(), "it has no edges");
    assert!(edges::parse("1\x00 \x002\x00").unwrap_err().starts_with("not plain text"));
}
