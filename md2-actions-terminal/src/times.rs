//! The one way to print a time, and the one way to print how long something took.

use std::time::{Duration, SystemTime};

use jiff::tz::TimeZone;

/// A time in this machine's zone, to the minute.
pub fn local_time(time: impl Into<SystemTime>) -> String {
    let time = jiff::Timestamp::try_from(time.into()).unwrap_or(jiff::Timestamp::MAX);
    TimeZone::system().to_datetime(time).strftime("%Y-%m-%d %H:%M").to_string()
}

/// A duration, such as `0.25s`, `12s` or `3m 5s`.
pub fn duration(taken: Duration) -> String {
    match taken.as_secs() {
        0..10 => format!("{:.2}s", taken.as_secs_f64()),
        seconds @ 10..60 => format!("{seconds}s"),
        seconds @ 60..3600 => format!("{}m {}s", seconds / 60, seconds % 60),
        seconds => format!("{}h {}m", seconds / 3600, seconds % 3600 / 60),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_longer_duration_has_larger_units() {
        let shown = [250, 12_400, 185_000, 7_260_000].map(|ms| duration(Duration::from_millis(ms)));
        assert_eq!(shown, ["0.25s", "12s", "3m 5s", "2h 1m"]);
    }
}
