//! The fields of probes, as weights and as sort keys.

use crate::support::Guest;

#[test]
fn a_field_weighs_and_sorts_samples() {
    let guest = Guest::x86_64();
    guest.compile("allocations.c", "-o allocations");
    guest.push("allocations");
    guest.run("probe -x /tmp/test/allocations 'take size=$arg1:u64'");
    guest.run("record -g -e probe_allocations:take /tmp/test/allocations");

    let bytes = guest.report("--sort symbol --weight size");
    let of = |symbol: &str| &bytes.rows().iter().find(|row| row["symbol"] == symbol).unwrap()["children_period"];
    assert_eq!([of("few_large"), of("many_small")], [3 * 50_000, 100 * 16]);
    assert_eq!(guest.stacks("--weight size").iter().map(|(_, bytes)| bytes).sum::<f64>(), 151_600.0);

    for key in ["size", "take.size"] {
        let by_size = guest.report(&format!("--no-children --sort {key}"));
        let rows: Vec<_> = by_size.rows().iter().map(|row| [row[key].as_u64(), row["samples"].as_u64()]).collect();
        assert_eq!(rows, [[Some(16), Some(100)], [Some(50_000), Some(3)]]);
    }
    guest.refuses("report --sort length", 2, "size");
}
