//! The quick form of the fuzz targets: their seeds, and seeded edits of them.

use fastrand::Rng;
use troupe_fuzz::TARGETS;

/// Changes a byte, or drops, repeats or ends at a stretch.
fn edit(random: &mut Rng, input: &mut Vec<u8>) {
    let from = random.usize(..=input.len());
    let stretch = from..input.len().min(from + random.usize(..200));
    match random.u8(..6) {
        0 => drop(input.drain(stretch)),
        1 => drop(input.splice(from..from, input[stretch].to_vec())),
        2 => input.truncate(from),
        _ => input.iter_mut().skip(from).take(1).for_each(|byte| *byte ^= 1 << random.u8(..8)),
    }
}

#[test]
fn every_parser_takes_its_seeds_and_keeps_its_properties_when_they_are_edited() {
    for target in TARGETS {
        let (seeds, mut random) = ((target.seeds)(), Rng::with_seed(1));
        assert!(seeds.iter().all(|seed| (target.check)(seed)), "`{}` refuses one of its seeds", target.name);
        for round in 0..100 {
            let mut input = random.choice(&seeds).unwrap().clone();
            (0..random.u8(1..4)).for_each(|_| edit(&mut random, &mut input));
            let checked = std::panic::catch_unwind(|| (target.check)(&input));
            assert!(checked.is_ok(), "`{}` fails in round {round}, on {}", target.name, input.escape_ascii());
        }
    }
}
