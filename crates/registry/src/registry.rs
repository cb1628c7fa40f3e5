//! The rules and protocols that a program can run.

use hustings_model::engine::{Job, Reporter, Stopped, Watcher};
use hustings_model::{Placement, Scenario, TrialResults};
use hustings_protocols::PROTOCOLS;
use hustings_reference::{RULES, Rule, place_faults};
use hustings_sim::{Delivery, Protocol, Trials};
use hustings_simd::SimdLevel;
use hustings_study::{Catalog, Key};
use hustings_text::{Invalid, invalid, require};

/// The rules and protocols that a program can run. The default has the built-in ones.
#[derive(Debug, Clone)]
pub struct Registry {
    rules: Vec<&'static Rule>,
    protocols: Vec<&'static Protocol>,
    catalog: Catalog,
    delivery: Delivery,
}

impl Default for Registry {
    fn default() -> Self {
        let catalog =
            Catalog::new(RULES.iter().map(|rule| &rule.info), PROTOCOLS.iter().map(|protocol| &protocol.info));
        Self { rules: RULES.to_vec(), protocols: PROTOCOLS.to_vec(), catalog, delivery: Delivery::default() }
    }
}

impl Registry {
    /// Adds a value of `selection`. It runs on the reference engine, alone or under any protocol that has views.
    pub fn with_rule(mut self, rule: &'static Rule) -> Result<Self, Invalid> {
        let place = format!("the rule `{}`", rule.info.name);
        check(rule.info.name, rule.info.keys, &[], &self.catalog.rule_names()).map_err(|error| error.at(place))?;
        self.rules.push(rule);
        self.catalog.add_rule(&rule.info);
        Ok(self)
    }

    /// Adds a value of `protocol`. It runs message by message, under every fault.
    pub fn with_protocol(mut self, protocol: &'static Protocol) -> Result<Self, Invalid> {
        let info = &protocol.info;
        let place = format!("the protocol `{}`", info.name);
        check(info.name, info.keys, info.defaults, &self.catalog.protocol_names()).map_err(|error| error.at(place))?;
        self.protocols.push(protocol);
        self.catalog.add_protocol(info);
        Ok(self)
    }

    /// Sets how the message simulator delivers votes. That changes its speed, and no result.
    pub fn with_delivery(mut self, delivery: Delivery) -> Self {
        self.delivery = delivery;
        self
    }

    /// Its rules, in the order of tables.
    pub fn rules(&self) -> &[&'static Rule] {
        &self.rules
    }

    /// Its protocols, in the order of tables.
    pub fn protocols(&self) -> &[&'static Protocol] {
        &self.protocols
    }

    /// What a study needs to know of them.
    pub fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    /// Refuses a scenario whose rule or protocol it lacks, as one of a run that another program made.
    pub fn check_can_run(&self, scenario: &Scenario) -> Result<(), Invalid> {
        self.rule_of(scenario)?;
        self.protocol_of(scenario)?;
        Ok(())
    }

    /// Adds the job's trials to the results, on the reference engine.
    ///
    /// # Panics
    ///
    /// If [`check_can_run`](Self::check_can_run) would refuse the scenario.
    pub fn simulate(
        &self,
        job: &Job,
        level: SimdLevel,
        results: &mut TrialResults,
        watcher: &mut dyn Watcher,
    ) -> Result<(), Stopped> {
        const CHECKED: &str = "a scenario is checked before it is run";
        let rule = self.rule_of(job.scenario).expect(CHECKED);
        let protocol = self.protocol_of(job.scenario).expect(CHECKED);
        let reporter = &mut Reporter::new(watcher);
        let mut simulate = |job: &Job, results: &mut TrialResults| match protocol {
            Some(protocol) => {
                protocol.simulate(Trials { job, rule, level, delivery: self.delivery, results, reporter })
            }
            None => hustings_reference::simulate(job, rule, results, reporter),
        };
        if job.scenario.faults.placement != Placement::Random {
            return simulate(job, results);
        }
        let mut network = job.network.clone();
        for trial in job.trials.clone() {
            place_faults(&mut network, job, trial);
            results.set_roles(&network);
            simulate(&Job { network: &network, trials: trial..trial + 1, ..*job }, results)?;
        }
        Ok(())
    }

    fn rule_of(&self, scenario: &Scenario) -> Result<&'static Rule, Invalid> {
        let wanted = scenario.election.rule;
        self.rules.iter().copied().find(|rule| rule.info == *wanted).ok_or_else(|| lacks("rule", wanted.name))
    }

    fn protocol_of(&self, scenario: &Scenario) -> Result<Option<&'static Protocol>, Invalid> {
        let Some(consensus) = &scenario.consensus else { return Ok(None) };
        let found = self.protocols.iter().copied().find(|protocol| protocol.info == *consensus.protocol);
        found.map(Some).ok_or_else(|| lacks("protocol", consensus.protocol.name))
    }
}

fn lacks(what: &str, name: &str) -> Invalid {
    invalid!("the {what} `{name}` was added by another program, so this one cannot run it; use the program that has it")
}

fn check(name: &str, keys: &[&str], defaults: &[(&str, &str)], taken: &[&str]) -> Result<(), Invalid> {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    require!(!name.is_empty() && name.chars().all(is_plain), "give it a name of small letters, digits and `-`");
    require!(!taken.contains(&name), "that name is taken; choose another");
    let key_named = |name: &str| {
        let key = Key::named(name)?;
        require!(key.name() == name, "write the key `{name}` as `{key}`");
        Ok::<_, Invalid>(key)
    };
    for name in keys {
        key_named(name)?;
    }
    for (name, default) in defaults {
        key_named(name)?.kind().parse(default).map_err(|error| error.at(name))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_built_in_descriptors_pass_the_checks_on_added_ones() {
        for rule in RULES {
            check(rule.info.name, rule.info.keys, &[], &[]).unwrap();
        }
        for protocol in PROTOCOLS {
            check(protocol.info.name, protocol.info.keys, protocol.info.defaults, &[]).unwrap();
        }
    }

    #[test]
    fn a_descriptor_with_a_slip_is_refused() {
        assert!(Registry::default().with_rule(RULES[0]).unwrap_err().0.contains("that name is taken"));
        assert!(check("mine", &["cooldwn"], &[], &[]).unwrap_err().0.contains("did you mean `cooldown`"));
        assert!(check("mine", &[], &[("view_timeout_ms", "soon")], &[]).is_err());
        assert!(check("My rule", &[], &[], &[]).is_err());
    }
}
