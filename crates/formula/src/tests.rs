use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::{Formula, maths};

/// With every name at 3.
fn value(text: &str) -> f64 {
    Formula::parse(text).unwrap().evaluate(&|_| 3.0)
}

#[test]
fn formulas_give_the_values_worked_out_by_hand() {
    for (text, expected) in [
        ("1 + 2 * x", 7.0),
        ("10 - 4 - x", 3.0),
        ("12 / 2 / x", 2.0),
        ("-x^2", -9.0),
        ("(-x)^3", -27.0),
        ("2^x^2", 512.0),
        ("2 ^ -1 * 4", 2.0),
        ("2**X", 8.0),
        ("1 - - x", 4.0),
        ("1.5e1 + .5", 15.5),
        ("x > 2", 1.0),
        ("x <= 1 + 1", 0.0),
        ("(x == 3) + (x != 3) + (x >= 3) + (x < 3)", 2.0),
        ("if(x > 2, 10, 0 / 0)", 10.0),
        ("min(5, x, 4) + max(-1, -2)", 2.0),
        ("abs(-x) + sqrt (16) + ln(1) + exp(0)", 8.0),
        ("x^20 == 3486784401", 1.0),
        ("1 / 0", f64::INFINITY),
        ("ln(0)", f64::NEG_INFINITY),
    ] {
        assert_eq!(value(text), expected, "{text}");
    }
}

#[test]
fn no_operation_hides_a_value_that_is_not_a_number() {
    for text in ["min(1, N)", "max(N, 1)", "N < 1", "N != 1", "if(N, 1, 1)", "N^0", "1^N", "exp(N)", "ln(N)", "abs(N)"]
    {
        assert!(value(&text.replace('N', "(0/0)")).is_nan(), "{text}");
    }
    assert!(["ln(-1)", "sqrt(-1)", "(-8)^0.3"].iter().all(|text| value(text).is_nan()));
}

#[test]
fn a_slip_is_marked_where_it_is() {
    for (text, column, words) in [
        ("timeout * (1 + ", 10, "never closed"),
        ("timeout) + 1", 7, "never opened"),
        ("timeout * * 2", 10, "a number, a name"),
        ("timeout +", 9, "a number, a name"),
        ("2 wins", 2, "one of + -"),
        ("0,5 * wins", 1, "with a point"),
        ("1 < wins < 3", 9, "do not chain"),
        ("1 + 1 < wins + 1 < 3", 17, "do not chain"),
        ("if(wins = 1, 2, 3)", 8, "`==`"),
        ("1 + sqr(wins)", 4, "did you mean `sqrt`"),
        ("if(wins, 2)", 0, "three arguments"),
        ("min(1, )", 7, "a number, a name"),
        ("ln wins", 0, "is a function"),
        ("é + 1e999", 4, "too large"),
    ] {
        let message = Formula::parse(text).unwrap_err().0;
        assert!(message.contains(words), "{message}");
        assert_eq!(message.lines().last().unwrap().len() - 3, column, "{message}");
    }
}

#[test]
fn length_and_depth_are_limited() {
    let nested = |depth| Formula::parse(&format!("{}1{}", "(".repeat(depth), ")".repeat(depth)));
    assert!(nested(32).is_ok());
    assert!(nested(33).unwrap_err().0.contains("limit of 32"));
    assert_eq!(value(&format!("{}1", "-".repeat(999))), -1.0);
    assert!(Formula::parse(&"1".repeat(1001)).unwrap_err().0.contains("limit of 1,000"));
}

#[test]
fn spelling_does_not_change_the_canonical_text() {
    let canonical = |text| Formula::parse(text).unwrap().canonical();
    assert_eq!(canonical("(Timeout)*(1.0+wins)"), "*(timeout,+(1e0,wins))");
    assert_eq!(canonical("timeout * (1 + wins)"), "*(timeout,+(1e0,wins))");
}

fn is_near(found: f64, expected: f64) -> bool {
    let is_same = found == expected || (found.is_nan() && expected.is_nan());
    is_same || (expected.is_finite() && (found - expected).abs() <= 1e-12 * expected.abs() + 1e-320)
}

#[test]
fn powers_at_the_edges_are_those_of_the_standard_library() {
    let edges = [0.0, 1.0, -1.0, 2.0, -2.0, 0.5, 3.0, -3.0, 1e-310, 1e300, f64::INFINITY];
    for base in edges {
        assert!(is_near(maths::ln(base), base.ln()) && is_near(maths::exp(base), base.exp()), "{base}");
        for exponent in edges {
            assert!(is_near(maths::power(base, exponent), base.powf(exponent)), "{base}^{exponent}");
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 5000, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn logarithms_and_powers_are_those_of_the_standard_library(x in -740.0..709.0f64, y in -3.0..3.0f64) {
        prop_assert!(is_near(maths::exp(x), x.exp()));
        prop_assert!(is_near(maths::ln(x.exp()), x.exp().ln()));
        prop_assert!(is_near(maths::ln(y), y.ln()));
        prop_assert!(is_near(maths::power(y.abs(), x / 10.0), y.abs().powf(x / 10.0)));
    }

    #[test]
    fn no_text_panics(text in "([-+*/^<>=!(),. 0-9xé−]|if|min|ln|1e){0,12}") {
        if let Ok(formula) = Formula::parse(&text) {
            prop_assert_eq!(Formula::parse(&formula.text).unwrap().canonical(), formula.canonical());
        }
    }
}
