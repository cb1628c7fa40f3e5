//! Numbers with no more digits than they deserve.

/// To the second digit of the standard error, or to seven digits if there is none.
pub fn rounded(value: f64, se: Option<f64>) -> String {
    let Some(se) = se.filter(|se| *se > 1e-9 * value.abs() && se.is_finite()) else { return significant(value, 7) };
    let mut place = se.log10().floor() as i32 - 1;
    // However wide its interval, a large number keeps two digits.
    if place > 0 && value != 0.0 {
        place = place.min((value.abs().log10().floor() as i32 - 1).max(0));
    }
    if value == 0.0 {
        "0".into()
    } else if !(1e-4..1e9).contains(&value.abs().max(se)) {
        format!("{value:.*e}", (value.abs().log10().floor() as i32 - place).max(0) as usize)
    } else if place > 0 {
        format!("{}", (value / 10f64.powi(place)).round() * 10f64.powi(place) + 0.0)
    } else {
        format!("{value:.*}", -place as usize)
    }
}

/// To so many digits, without zeros at the end.
pub fn significant(value: f64, digits: usize) -> String {
    let short: f64 = format!("{value:.*e}", digits - 1).parse().unwrap_or(value);
    if short == 0.0 || (1e-4..1e12).contains(&short.abs()) { format!("{}", short + 0.0) } else { format!("{short:e}") }
}

/// A share as a percentage, to so many digits.
pub fn percent(share: f64, digits: usize) -> String {
    // Nearly all is not all.
    let enough = (digits..12).find(|digits| share >= 1.0 || significant(100.0 * share, *digits) != "100");
    format!("{}%", significant(100.0 * share, enough.unwrap_or(digits)))
}

/// A share that bounds something, to two digits and rounded up, so that it claims no more than is known.
pub fn percent_at_most(share: f64) -> String {
    let step = 10f64.powf(share.log10().floor() - 1.0);
    percent((share / step).ceil() * step, 2)
}

/// A lower bound, to three digits and rounded down.
pub fn at_least(low: f64) -> String {
    let step = 10f64.powf(low.log10().floor() - 2.0);
    significant(if low > 0.0 { (low / step).floor() * step } else { 0.0 }, 3)
}

/// A chance from its natural logarithm, which may be too small for a float.
pub fn chance(ln: f64) -> String {
    match ln / std::f64::consts::LN_10 {
        f64::NEG_INFINITY => "0".into(),
        power if power < -20.0 => format!("10^−{:.0}", -power),
        _ => significant(ln.exp(), 3),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn digits_follow_the_standard_error() {
        let cases = [
            (18.00412, 0.0085, "18.0041"),
            (9280.179, 240.0, "9280"),
            (885.2, 820_000.0, "890"),
            (5.7118e-5, 2e-6, "5.71e-5"),
            (0.1 + 0.2, 0.0, "0.3"),
        ];
        cases.into_iter().for_each(|(value, se, expected)| assert_eq!(rounded(value, Some(se)), expected));
        assert_eq!(
            [chance(-1374.893 * std::f64::consts::LN_10), chance(0.2890625f64.ln()), percent(0.9999996, 3)],
            ["10^−1375", "0.289", "99.99996%"]
        );
    }
}
