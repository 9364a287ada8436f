use proptest::prelude::*;

use super::*;
use crate::test_support::seeded;

/// A symbol, its short name and its stable name.
const SAMPLES: &[(&str, &str, &str)] = &[
    ("_Dmain", "main", "main"),
    ("_D4shop4cart__T4CartTiZQi3addMFNaNbNiNfiZv", "shop.cart.Cart!int.add", "shop.cart.Cart.add"),
    ("__D4shop4cart5totalFZi", "shop.cart.total", "shop.cart.total"),
    ("_D4shop4cart5totalFZi.part.0", "shop.cart.total", "shop.cart.total"),
    ("_D4shop17__unittest_L41_C1FZv", "shop.unittest@41", "shop.unittest"),
    ("_D4shop18__unittest_L4_C1_2FZ9__lambda2MFZv", "shop.unittest@4.lambda#2", "shop.unittest.lambda"),
    ("_D4shop1fFZ15__lambda_L17_C5MFZv", "shop.f.lambda@17", "shop.f.lambda"),
    ("_D4shop23_sharedStaticCtor_L3_C1FZv", "shop.shared static this@3", "shop.shared static this"),
    ("_D4shop4Cart6__ctorMFZCQvQs", "shop.Cart.this", "shop.Cart.this"),
    ("_D4shop4Cart8__mixin36__dtorMFZv", "shop.Cart.~this", "shop.Cart.~this"),
    ("_D4shop4Cart6__initZ", "shop.Cart.__init", "shop.Cart.__init"),
    ("_DThn16_4shop4Cart3addMFZv", "shop.Cart.add", "shop.Cart.add"),
    ("_DTi16_D4shop4Cart3addMFZv", "shop.Cart.add", "shop.Cart.add"),
    ("_D5café6naïveFZv", "café.naïve", "café.naïve"),
    ("_D1m__T1fVAyaa1_2bVmi12Vbi1ZQvFZv", "m.f!(\"+\", 12, true)", "m.f"),
    ("_D1m__T1fTHAyaPxiTG4S1m1SZ1fFZv", "m.f!(const(int)*[string], S[4])", "m.f"),
    ("_D1m__T1fTS1m4ItemTQjZ1fFZv", "m.f!(Item, Item)", "m.f"),
    ("_D1m__T1fVHiiA1i1i2Vde8PN3Z1fFZv", "m.f!(…, …)", "m.f"),
    ("_D1m__T1fTAyaTAyaTAyaTAyaTAyaZ1fFZv", "m.f!(…)", "m.f"),
    ("_D1m__T3mapS_D1m9__lambda1FiZiZ3runFZv", "m.map!(lambda#1).run", "m.map.run"),
];

#[test]
fn symbols_get_short_and_stable_names() {
    for &(symbol, short, stable) in SAMPLES {
        assert_eq!(short_name(symbol).as_deref(), Some(short), "{symbol}");
        assert_eq!(stable_name(symbol).as_deref(), Some(stable), "{symbol}");
    }
}

#[test]
fn other_names_and_broken_symbols_have_none() {
    let broken = ["", "_D", "_D4sho", "_D4shop", "_D1aFZ", "_D1aFZvv", "_D1aQa", "_D1aQz", "_D1éZ", "_D0Z"];
    for symbol in ["malloc", "_DYNAMIC", "_ZN3foo3barEv", "_d_newclass"].iter().chain(&broken) {
        assert_eq!(short_name(symbol), None, "{symbol}");
    }
}

#[test]
fn deep_nesting_is_refused_before_the_stack_runs_out() {
    for (start, unit) in [("", "P"), ("", "__T1aS"), ("", "__T1aTS"), ("", "FS1a"), ("__T1aVi", "A1")] {
        assert_eq!(short_name(&format!("_D1a{start}{}", unit.repeat(100_000))), None, "{unit}");
    }
}

#[test]
fn back_references_do_not_expand() {
    // Each argument is a map from the one before to the one before: 2^5000 types if written out.
    let symbol = format!("_D1m__T1fTHAiAi{}Z1fFZv", "THQhQj".repeat(5000));
    assert_eq!(short_name(&symbol).as_deref(), Some("m.f!(…)"));
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn a_plain_path_is_given_back(path in prop::collection::vec("[a-zé][a-zA-Z0-9_]{0,12}", 1..6)) {
        let mangled: String = path.iter().map(|name| format!("{}{name}", name.len())).collect();
        prop_assert_eq!(short_name(&format!("_D{mangled}MxFNaKiZv")), Some(path.join(".")));
    }

    #[test]
    fn a_damaged_symbol_has_both_names_or_neither(
        sample in prop::sample::select(SAMPLES),
        place in any::<prop::sample::Index>(),
        removed in 0..3usize,
        inserted in "[0-9A-Za-z_éQ]{0,4}",
    ) {
        let mut letters: Vec<char> = sample.0.chars().collect();
        let start = place.index(letters.len());
        letters.splice(start..letters.len().min(start + removed), inserted.chars());
        let symbol = String::from_iter(letters);
        prop_assert_eq!(short_name(&symbol).is_some(), stable_name(&symbol).is_some());
    }
}
