//! Times as people write them.

use std::time::SystemTime;

use jiff::civil::DateTime;
use jiff::fmt::temporal::DateTimeParser;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};

/// The spellings beside ISO 8601. The year comes first, since the order of day and month differs.
const FORMATS: [&str; 5] = [
    "%Y-%m-%d %H:%M",
    "%Y-%m-%d %H:%M:%S",
    "%Y-%m-%d %I:%M %p",
    "%Y-%m-%d %I:%M:%S %p",
    "%Y-%m-%d %I %p",
];

/// The moment that a time stands for. One without a zone is local.
pub(super) fn local_time(text: &str) -> Option<SystemTime> {
    parse_time(text, TimeZone::system)
}

/// Parses a time, which is local unless it names a zone. When the clocks change, a skipped time
/// moves forward, and a repeated time means the first of the two.
fn parse_time(text: &str, local: impl FnOnce() -> TimeZone) -> Option<SystemTime> {
    let text = text.trim();
    let moment = if text.ends_with(']') {
        text.parse::<ZonedDateTime>().ok()?.timestamp()
    } else if let Ok(moment) = text.parse::<Timestamp>() {
        moment
    } else if let Ok(moment) = jiff::fmt::rfc2822::parse(text) {
        moment.timestamp()
    } else {
        let (clock, zone) = split_zone(text).unwrap_or_else(|| (text, local()));
        zone.to_timestamp(parse_clock(clock.trim_end())?).ok()?
    };
    moment.try_into().ok()
}

/// The text before the zone at its end, and that zone.
fn split_zone(text: &str) -> Option<(&str, TimeZone)> {
    let after_date = text.find([' ', 'T', 't'])?;
    let mut starts = text.char_indices().map(|(at, _)| at).filter(|&at| at > after_date);
    starts.find_map(|at| Some((&text[..at], parse_zone(&text[at..])?)))
}

/// Parses an offset or a zone's name. An abbreviation such as `IST` or `CST` can mean several
/// zones, and is refused.
fn parse_zone(text: &str) -> Option<TimeZone> {
    const LONGEST: usize = 64;
    let upper = (text.len() <= LONGEST).then(|| text.to_ascii_uppercase())?;
    let offset =
        ["UTC", "GMT", "Z"].iter().find_map(|prefix| upper.strip_prefix(prefix)).unwrap_or(&upper);
    match offset.split_at_checked(1) {
        None if offset.is_empty() => Some(TimeZone::UTC),
        Some((sign @ ("+" | "-"), rest)) => {
            let zero = if rest.split(':').next()?.len() == 1 { "0" } else { "" };
            DateTimeParser::new().parse_time_zone(format!("{sign}{zero}{rest}")).ok()
        }
        _ => TimeZone::get(Some(text).filter(|name| name.contains('/'))?).ok(),
    }
}

fn parse_clock(text: &str) -> Option<DateTime> {
    let (date, time) = text.split_once([' ', 'T', 't'])?;
    let has_year = date.bytes().take_while(u8::is_ascii_digit).count() >= 4;
    // A leftover offset is refused, because parsing would silently ignore it.
    if !has_year || time.contains(['+', '-']) {
        return None;
    }
    let text = format!(
        "{} {}",
        date.replace(['/', '.'], "-"),
        time.trim().to_lowercase().replace(".m.", "m")
    );
    text.parse()
        .ok()
        .or_else(|| FORMATS.iter().find_map(|format| DateTime::strptime(format, &text).ok()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn utc(text: &str) -> Option<String> {
        let paris = || TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
        parse_time(text, paris).map(|time| md2_actions_runner::Timestamp::from(time).to_string())
    }

    #[test]
    fn local_times_follow_daylight_saving() {
        for (text, expected) in [
            ("2027-01-15 09:00", "2027-01-15T08:00:00.000Z"),
            ("2027-07-15T09:00:30", "2027-07-15T07:00:30.000Z"),
            ("2027-03-28 02:30", "2027-03-28T01:30:00.000Z"),
            ("2027-10-31 02:30", "2027-10-31T00:30:00.000Z"),
        ] {
            assert_eq!(utc(text).as_deref(), Some(expected), "{text}");
        }
    }

    #[test]
    fn the_usual_spellings_mean_one_moment() {
        for text in [
            "2030-01-31 14:00",
            "2030/1/31 14:00",
            "2030-01-31 2pm",
            "2030-01-31 2:00 p.m.",
            "Thu, 31 Jan 2030 13:00:00 GMT",
            "2030-01-31  2:00 PM",
            "2030-01-31 13:00 UTC",
            "2030-01-31 13:00 gmt",
            "2030-01-31 1:00pm Z",
            "20300131T130000Z",
            "2030-01-31 14:00:00 +0100",
            " 2030-01-31 09:00-04:00 ",
            "2030-01-31 9:00-04:00",
            "2030-01-31 15:00 UTC+2",
            "2030-01-31 18:30 GMT+5:30",
            "2030-01-31 8:00 America/New_York",
            "2030-01-31T22:00[Asia/Tokyo]",
        ] {
            assert_eq!(utc(text).as_deref(), Some("2030-01-31T13:00:00.000Z"), "{text}");
        }
    }

    #[test]
    fn what_could_mean_several_moments_is_no_time() {
        for text in [
            "tomorrow",
            "09:00",
            "2027-07-15",
            "2027-02-30 09:00",
            "01/02/03 9:00",
            "2030-01-31 09:00 CST",
            "2030-01-31 09:00 Europe/Pariss",
            "2030-01-31 09:00+01:00 UTC",
            "2030-01-31T09:00+01:00[Asia/Tokyo]",
        ] {
            assert_eq!(utc(text), None, "{text}");
        }
    }
}
