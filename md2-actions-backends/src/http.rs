//! What the two HTTP clients share.

use std::error::Error;
use std::net::IpAddr;
use std::time::Duration;

use reqwest::redirect::Policy;
use reqwest::{Client, Url};

/// A client for the server at `url`.
pub(crate) fn client(url: &Url) -> reqwest::Result<Client> {
    let origin = url.origin();
    // A key in a header of any name must not follow a redirect to another server.
    let redirects = Policy::custom(move |attempt| {
        let stays = attempt.url().origin() == origin && attempt.previous().len() < 5;
        if stays { attempt.follow() } else { attempt.stop() }
    });
    let mut client = Client::builder().redirect(redirects).connect_timeout(Duration::from_secs(30));
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    if host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback()) {
        client = client.no_proxy();
        if url.scheme() == "http" {
            // Loading the system's certificates is slow, and fails where there are none.
            client = client.tls_certs_only([]);
        }
    }
    client.build()
}

/// The innermost cause, which says what happened. The outer ones repeat the URL and its query.
pub(crate) fn root_cause(mut error: &(dyn Error + 'static)) -> String {
    while let Some(cause) = error.source() {
        error = cause;
    }
    error.to_string()
}
