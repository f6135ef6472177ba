//! Tokens that announce themselves with a prefix.

use super::{entropy, text};

/// No token is shorter, prefix included.
pub const SHORTEST: usize = 20;

/// What follows a prefix.
#[derive(Clone, Copy)]
enum Body {
    /// Capitals and digits, exactly this many.
    Capitals(usize),
    /// Letters and digits, at least this many.
    Plain(usize),
    /// With `-` and `_` too.
    Dashed(usize),
    /// With `.` too.
    Dotted(usize),
    /// The path of a URL that anyone can post to.
    Webhook,
    /// Three dotted parts, the last being the signature.
    WebToken,
}

use Body::{Capitals, Dashed, Dotted, Plain, WebToken, Webhook};

const FORMATS: &[(&[&str], Body)] = &[
    // Clouds
    (&["AKIA", "ASIA", "ABIA", "ACCA"], Capitals(16)),
    (&["AIza"], Dashed(30)),
    (&["GOCSPX-"], Dashed(24)),
    (&["ya29."], Dotted(30)),
    (&["dop_v1_", "doo_v1_", "dor_v1_", "dapi", "sbp_", "nfp_"], Plain(32)),
    (&["LTAI"], Plain(16)),
    (&["hvs.", "hvb.", "dp.pt.", "dp.st.", "tskey-", "pscale_tkn_", "pscale_pw_", "sb_secret_"], Dotted(24)),
    (&["AGE-SECRET-KEY-1"], Plain(50)),
    // Forges and registries
    (&["ghp_", "gho_", "ghu_", "ghs_", "ghr_"], Plain(20)),
    (&["github_pat_", "glpat-", "gldt-", "glrt-", "glptt-", "dckr_pat_", "ATATT3"], Dashed(20)),
    (&["npm_", "rubygems_"], Plain(32)),
    (&["pypi-AgE"], Dashed(40)),
    // Chat and mail
    (&["xoxb-", "xoxp-", "xoxa-", "xoxr-", "xoxs-", "xoxe-", "xapp-"], Dashed(15)),
    (&["hooks.slack.com/services/", "discord.com/api/webhooks/"], Webhook),
    (&["SG."], Dotted(50)),
    (&["xkeysib-"], Dashed(40)),
    // Payments
    (&["sk_live_", "sk_test_", "rk_live_", "rk_test_", "whsec_"], Plain(16)),
    (&["shpat_", "shpss_", "shpca_", "shppa_"], Plain(32)),
    (&["sq0atp-", "sq0csp-"], Dashed(22)),
    // Models
    (&["sk-", "xai-", "pplx-", "nvapi-", "tvly-"], Dashed(20)),
    (&["hf_", "gsk_", "r8_"], Plain(30)),
    // Other services
    (&["lin_api_", "ntn_", "figd_", "PMAK-", "glsa_", "sntrys_", "sntryu_"], Dashed(32)),
    (&["eyJ"], WebToken),
];

/// For each first byte of a prefix, the second bytes that can follow it.
static OPENINGS: [u128; 128] = {
    let mut table = [0; 128];
    let mut format = 0;
    while format < FORMATS.len() {
        let mut index = 0;
        while index < FORMATS[format].0.len() {
            let prefix = FORMATS[format].0[index].as_bytes();
            table[prefix[0] as usize] |= 1 << prefix[1];
            index += 1;
        }
        format += 1;
    }
    table
};

/// The length of the token at `start`, if there is one.
#[inline]
pub fn length_at(text: &[u8], start: usize) -> Option<usize> {
    let &[first, second] = text[start..].first_chunk()?;
    if OPENINGS[usize::from(first & 0x7f)] >> (second & 0x7f) & 1 == 0 {
        return None;
    }
    let text = &text[start..];
    FORMATS.iter().find_map(|&(prefixes, body)| {
        let prefix = prefixes
            .iter()
            .find(|prefix| prefix.as_bytes()[0] == first && text.starts_with(prefix.as_bytes()))?;
        let length = prefix.len() + body.length_in(&text[prefix.len()..])?;
        (length >= SHORTEST).then_some(length)
    })
}

impl Body {
    fn length_in(self, text: &[u8]) -> Option<usize> {
        let belongs = |byte: u8| match self {
            Capitals(_) | Plain(_) => byte.is_ascii_alphanumeric(),
            Dashed(_) => text::is_name(byte) && byte != b'.',
            Webhook => text::is_token(byte),
            Dotted(_) | WebToken => text::is_name(byte),
        };
        // Judging only the start keeps a long word that is full of prefixes linear.
        let sample = &text[..text.len().min(96)];
        let sample = &sample[..text::run_end(sample, 0, belongs)];
        let is_mixed = sample.iter().any(u8::is_ascii_uppercase) && sample.iter().any(u8::is_ascii_lowercase);
        let is_plausible = match self {
            Capitals(length) => sample.len() == length && !sample.iter().any(u8::is_ascii_lowercase),
            Plain(shortest) => sample.len() >= shortest && (is_mixed || is_generated(sample)),
            Dashed(shortest) | Dotted(shortest) => {
                let mut parts = sample.split(|byte| !byte.is_ascii_alphanumeric());
                sample.len() >= shortest
                    && (is_mixed && !entropy::is_words(sample)
                        || parts.any(|part| part.len() >= 12 && is_generated(part)))
            }
            Webhook => sample.len() >= 40,
            WebToken => sample.len() >= 32 && !sample[..10].iter().any(|byte| b"._-".contains(byte)),
        };
        if !is_plausible || ["xxxxx", "XXXXX", "00000000"].iter().any(|filler| text::contains(sample, filler))
        {
            return None;
        }
        if let WebToken = self {
            return web_token_length(text);
        }
        // A full stop after a token ends the sentence.
        Some(text::run_start(text, text::run_end(text, 0, belongs), |byte| byte == b'.'))
    }
}

fn is_generated(part: &[u8]) -> bool {
    part.len() >= 16 && part.iter().any(u8::is_ascii_digit) || !entropy::is_words(part)
}

fn web_token_length(text: &[u8]) -> Option<usize> {
    let part_end = |text, start| text::run_end(text, start, |byte| text::is_name(byte) && byte != b'.');
    let header = part_end(&text[..text.len().min(1024)], 0);
    text[header..].starts_with(b".ey").then_some(())?;
    let payload = part_end(text, header + 1);
    let signature = (text.get(payload) == Some(&b'.')).then(|| part_end(text, payload + 1))?;
    (signature > payload + 8).then_some(signature)
}
