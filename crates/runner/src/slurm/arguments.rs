//! The arguments that the user passes on to `sbatch`, as far as they bear on our own.

use hustings_text::{Invalid, invalid, require};

#[derive(Debug)]
pub struct UserArguments {
    pub words: Vec<String>,
    pub asks_for_memory: bool,
    pub cpus_per_task: Option<usize>,
}

impl UserArguments {
    pub fn read(words: Vec<String>) -> Result<Self, Invalid> {
        let mut asks_for_memory = false;
        let mut cpus_per_task = None;
        for (place, word) in words.iter().enumerate() {
            let (option, attached) = split(word);
            require!(
                !["--array", "-a", "--wrap", "--wait", "-W"].contains(&option),
                "sbatch's {option} is for hustings to set; leave it out"
            );
            asks_for_memory |= ["--mem", "--mem-per-cpu", "--mem-per-gpu"].contains(&option);
            if ["--cpus-per-task", "-c"].contains(&option) {
                let value = attached.or(words.get(place + 1).map(String::as_str)).unwrap_or_default();
                let count = value.parse().ok().filter(|count| *count > 0);
                cpus_per_task =
                    Some(count.ok_or_else(|| invalid!("sbatch's {option}: `{value}` is not a number of CPUs"))?);
            }
        }
        Ok(Self { words, asks_for_memory, cpus_per_task })
    }
}

/// An option and the value that is attached to it, as in `--mem=1G` or `-c32`.
fn split(word: &str) -> (&str, Option<&str>) {
    if word.starts_with("--") {
        return word.split_once('=').map_or((word, None), |(option, value)| (option, Some(value)));
    }
    match word.split_at_checked(2) {
        Some((option, value)) if word.starts_with('-') && !value.is_empty() => (option, Some(value)),
        _ => (word, None),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(line: &str) -> Result<UserArguments, Invalid> {
        UserArguments::read(line.split(' ').map(str::to_owned).collect())
    }

    #[test]
    fn cpus_are_read_in_each_spelling() {
        for line in ["-c 32", "-c32", "--cpus-per-task 32", "-p long -c 4 --cpus-per-task=32"] {
            assert_eq!(read(line).unwrap().cpus_per_task, Some(32), "{line}");
        }
    }

    #[test]
    fn only_an_amount_of_memory_replaces_ours() {
        assert!(read("--mem-per-cpu 1G").unwrap().asks_for_memory);
        assert!(!read("--mem-bind=local").unwrap().asks_for_memory);
    }

    #[test]
    fn the_array_is_not_the_users_to_set() {
        assert!(read("-a0-3").is_err() && read("--wait-all-nodes=1").is_ok());
    }
}
