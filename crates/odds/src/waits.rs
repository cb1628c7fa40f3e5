//! An upper bound on the chance that a series of waits for messages takes too long.
//!
//! A wait lasts beyond x only if some recipient has one late message more than it can spare. Adding that chance up over
//! the recipients, and over the ways to pick the late messages, bounds the wait's tail. Waits are for different
//! messages, so they are independent, and the tail of their sum is a convolution. It is taken on a grid, with every wait
//! rounded up. No step can make the result too small.

/// The steps of the grid. More would make the bound tighter and slower.
const STEPS: usize = 128;

/// The time until every recipient has the messages that it needs, if they are all sent at once.
#[derive(Debug, Clone, Copy)]
pub struct Wait {
    pub recipients: u64,
    /// The messages on their way to each recipient.
    pub messages: u64,
    /// How many of them it can do without.
    pub spare: u64,
}

impl Wait {
    /// A bound on the chance that it is not over, at each time by which one message is late with the given chance.
    pub fn tail(self, late_chances: &[f64]) -> Vec<f64> {
        if self.recipients == 0 || self.spare >= self.messages {
            return vec![0.0; late_chances.len()];
        }
        let messages = self.messages as f64;
        let late = self.spare as f64 + 1.0;
        let ln_picks = libm::lgamma(messages + 1.0) - libm::lgamma(late + 1.0) - libm::lgamma(messages - late + 1.0);
        let ln_ways = libm::log(self.recipients as f64) + ln_picks;
        late_chances.iter().map(|chance| libm::exp(ln_ways + late * libm::log(*chance)).min(1.0)).collect()
    }
}

/// A bound on the chance that the waits, one after another, take longer than `limit_ms`.
pub fn chance_of_outlasting(waits: &[Wait], limit_ms: f64, chance_of_delay_above: impl Fn(f64) -> f64) -> f64 {
    let time_at = |step: usize| limit_ms * step as f64 / STEPS as f64;
    let late_chances: Vec<_> = (0..=STEPS).map(|step| chance_of_delay_above(time_at(step))).collect();
    // By step: the chance that the waits so far take longer than that.
    let mut sum_tail = vec![0.0; STEPS + 1];
    for wait in waits {
        let wait_tail = wait.tail(&late_chances);
        let mut next_tail = wait_tail.clone();
        let mut still_waiting = 1.0;
        for (step, tail) in wait_tail.iter().enumerate() {
            let ends_here = still_waiting - tail;
            still_waiting = *tail;
            for (next, earlier) in next_tail[step..].iter_mut().zip(&sum_tail) {
                *next += ends_here * earlier;
            }
        }
        sum_tail = next_tail;
    }
    sum_tail[STEPS]
}

#[cfg(test)]
mod tests {
    use super::*;

    const ONE_MESSAGE: Wait = Wait { recipients: 1, messages: 1, spare: 0 };

    /// Three exponential delays add up to an Erlang law, whose tail is e^−t (1 + t + t²/2).
    #[test]
    fn the_bound_is_just_above_the_tail_of_a_known_sum() {
        for limit in [5.0f64, 30.0] {
            let exact = (-limit).exp() * (1.0 + limit + limit * limit / 2.0);
            let bound = chance_of_outlasting(&[ONE_MESSAGE; 3], limit, |ms| (-ms).exp());
            assert!(exact <= bound && bound < 1.5 * exact, "{bound} against {exact}");
        }
    }

    /// Two of three messages are late with the chance 3p² − 2p³.
    #[test]
    fn a_spare_message_squares_the_chance() {
        let wait = Wait { recipients: 1, messages: 3, spare: 1 };
        let bound = chance_of_outlasting(&[wait], 10.0, |ms| (-ms).exp());
        assert!((bound / (3.0 * (-20.0f64).exp()) - 1.0).abs() < 1e-9, "{bound}");
    }

    #[test]
    fn constant_delays_fit_or_do_not() {
        let ten_ms = |ms: f64| f64::from(ms < 10.0);
        assert_eq!(chance_of_outlasting(&[ONE_MESSAGE; 3], 31.0, ten_ms), 0.0);
        assert_eq!(chance_of_outlasting(&[ONE_MESSAGE; 3], 29.0, ten_ms), 1.0);
    }
}
