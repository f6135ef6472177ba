//! The prefixes that providers give their tokens.

use Body::{Base64, Capitals, Dashed, Dotted, Escaped, Exact, Hex, Plain, Random, WebToken, Webhook};

/// What follows a prefix.
#[derive(Clone, Copy)]
pub enum Body {
    /// Capitals and digits, exactly this many.
    Capitals(usize),
    /// Hexadecimal digits, exactly this many.
    Hex(usize),
    /// Letters and digits, exactly this many.
    Exact(usize),
    /// Letters and digits, at least this many.
    Plain(usize),
    /// With `-` and `_` too.
    Dashed(usize),
    /// The same, in both cases and without words: for a prefix that also starts ordinary names.
    Random(usize),
    /// With `.` too.
    Dotted(usize),
    /// With `+`, `/` and `=` too.
    Base64(usize),
    /// Letters and digits with `%` or `$` among them, at least this many.
    Escaped(usize),
    /// The path of a URL that anyone can post to.
    Webhook,
    /// Three dotted parts, the last being the signature.
    WebToken,
}

pub const FORMATS: &[(&[&str], Body)] = &[
    // Clouds and hosting
    (&["AKIA", "ASIA", "ABIA", "ACCA"], Capitals(16)), // AWS
    (&["ABSK", "bedrock-api-key-", "IQoJb3JpZ2lu", "FwoGZXIvYXdz", "FQoGZXIvYXdz"], Base64(60)), // AWS
    (&["amzn.mws."], Dashed(36)),                      // Amazon's marketplace
    (&["AIza", "AQ.Ab8", "1//0"], Dashed(30)),         // Google
    (&["APA91b"], Dashed(90)),                         // Firebase
    (&["GOCSPX-"], Dashed(24)),                        // Google
    (&["ya29."], Dotted(30)),                          // Google
    (&["LTAI"], Plain(16)),                            // Alibaba
    (&["AKID"], Exact(32)),                            // Tencent
    (&["AQVN"], Random(35)),                           // Yandex
    (&["dop_v1_", "doo_v1_", "dor_v1_"], Plain(32)),   // DigitalOcean
    (&["cfut_", "cfat_", "cfk_"], Plain(40)),          // Cloudflare
    (&["v1.0-"], Dashed(90)),                          // Cloudflare
    (&["HRKU-"], Dashed(36)),                          // Heroku
    (&["nfp_", "nfc_", "nfo_", "nfu_", "nfb_"], Plain(32)), // Netlify
    (&["vcp_", "vck_", "vca_", "vcr_", "vci_", "vercel_blob_rw_"], Random(24)), // Vercel
    (&["fo1_"], Dashed(40)),                           // Fly.io
    (&["fm1r_", "fm1a_", "fm2_"], Base64(40)),         // Fly.io
    (&["rnd_"], Random(24)),                           // Render
    (&["ddp_", "ddo_"], Plain(36)),                    // Deno
    (&["tk-us-"], Dashed(48)),                         // Scalingo
    (&["EXO"], Hex(24)),                               // Exoscale
    (&["tskey-"], Dotted(24)),                         // Tailscale
    (&["SWMTKN-1-", "SWMKEY-1-"], Base64(40)),         // Docker Swarm
    (&["pul-"], Hex(40)),                              // Pulumi
    // Data
    (&["dapi"], Plain(32)),                                        // Databricks
    (&["sbp_", "sb_secret_"], Dashed(24)),                         // Supabase
    (&["pscale_tkn_", "pscale_pw_", "pscale_oauth_"], Dotted(24)), // PlanetScale
    (&["napi_"], Exact(64)),                                       // Neon
    (&["npg_"], Plain(16)),                                        // Neon
    (&["mdb_sa_sk_"], Dashed(32)),                                 // MongoDB
    (&["CCDB1_"], Dashed(40)),                                     // CockroachDB
    (&["AVNS_"], Dashed(15)),                                      // Aiven
    (&["essu_"], Base64(40)),                                      // Elastic
    (&["cflt"], Base64(56)),                                       // Confluent
    (&["pcsk_"], Dashed(40)),                                      // Pinecone
    (&["xau_", "pnu_", "pnb_"], Plain(30)),                        // Xata, Prefect
    (&["dbtc_", "dbtu_"], Dashed(30)),                             // dbt
    // Secret stores
    (&["hvs.", "hvb.", "hvr."], Dotted(24)), // Vault
    (&["s."], Exact(24)),                    // Vault
    (&["dp.pt.", "dp.st.", "dp.sa.", "dp.ct.", "dp.scim.", "dp.audit."], Dotted(24)), // Doppler
    (&["ops_eyJ"], Base64(40)),              // 1Password
    (&["AGE-SECRET-KEY-1"], Plain(50)),      // age
    // Forges, builds and registries
    (&["ghp_", "gho_", "ghu_", "ghs_", "ghr_"], Plain(20)), // GitHub
    (&["github_pat_"], Dashed(20)),                         // GitHub
    (&["glpat-", "gldt-", "glrt-", "glptt-", "glcbt-", "glft-", "glimt-", "gloas-"], Dotted(20)), // GitLab
    (&["glagent-", "glsoat-", "glffct-", "GR1348941"], Dotted(20)), // GitLab
    (&["ATATT3", "ATCTT3", "ATBB", "BBDC-"], Base64(20)),   // Atlassian
    (&["sgp_"], Dashed(40)),                                // Sourcegraph
    (&["CCIPAT_", "CCIPRJ_"], Dashed(40)),                  // CircleCI
    (&["bkua_", "bkaa_", "bkct_", "bkpt_", "bkar_", "bkpat_"], Dotted(40)), // Buildkite
    (&["API-"], Capitals(26)),                              // Octopus
    (&["squ_", "sqp_", "sqa_"], Plain(40)),                 // SonarQube
    (&["snyk_uat.", "snyk_sat."], Dotted(30)),              // Snyk
    (&["dckr_pat_", "dckr_oat_"], Dashed(20)),              // Docker Hub
    (&["AKCp", "cmVmdGtu"], Plain(50)),                     // Artifactory
    (&["npm_", "rubygems_", "CLOJARS_"], Plain(32)),        // npm, RubyGems, Clojars
    (&["packagist_ort_", "packagist_out_", "packagist_acs_"], Plain(60)), // Packagist
    (&["pypi-AgE"], Dashed(40)),                            // PyPI
    (&["cio"], Exact(32)),                                  // crates.io
    (&["oy2"], Exact(43)),                                  // NuGet
    // Monitoring and analytics
    (&["glsa_", "glc_", "eyJrIjoi"], Base64(32)), // Grafana
    (&["sntrys_", "sntryu_", "sntrya_", "sntryi_"], Base64(32)), // Sentry
    (&["NRAK-", "NRAA-", "NRII-", "NRIQ-", "NRRA-"], Dashed(25)), // New Relic
    (&["dt0c01.", "dt0s01.", "dt0s02.", "dt0s16."], Dotted(60)), // Dynatrace
    (&["ddpat_", "ddapp_"], Dashed(30)),          // Datadog
    (&["hcaik_", "hcxik_", "phx_", "rootly_"], Plain(40)), // Honeycomb, PostHog, Rootly
    (&["xaat-", "xapt-", "waka_"], Dashed(36)),   // Axiom, WakaTime
    (&["dvc_server_"], Dashed(16)),               // DevCycle
    // Chat, mail and social networks
    (&["xoxb-", "xoxp-", "xoxa-", "xoxr-", "xoxs-", "xoxe-", "xoxc-", "xoxo-", "xapp-"], Dashed(15)), // Slack
    (&["xoxd-"], Base64(40)),                                                                         // Slack
    (&["hooks.slack.com/services/", "hooks.slack.com/workflows/", "hooks.slack.com/triggers/"], Webhook),
    (&["discord.com/api/webhooks/", "discordapp.com/api/webhooks/"], Webhook),
    (&["webhook.office.com/webhookb2/", "outlook.office.com/webhook/", "hooks.zapier.com/hooks/"], Webhook),
    (&["SK"], Hex(32)),                         // Twilio
    (&["SG."], Dotted(50)),                     // SendGrid
    (&["key-"], Exact(32)),                     // Mailgun
    (&["xkeysib-", "xsmtpsib-"], Dashed(40)),   // Brevo
    (&["re_"], Random(28)),                     // Resend
    (&["mlsn."], Plain(30)),                    // MailerSend
    (&["os_v2_app_", "os_v2_org_"], Plain(60)), // OneSignal
    (&["EAA"], Random(56)),                     // Meta, Square
    (&["AAAAAAAAAAAAAAAAAAAAA"], Escaped(60)),  // X
    (&["IGQV", "IGAA"], Random(80)),            // Instagram
    // Payments and shops
    (&["sk_live_", "sk_test_", "sk_prod_", "rk_live_", "rk_test_", "rk_prod_"], Plain(16)), // Stripe, Clerk
    (&["whsec_"], Base64(16)),                                                              // Stripe, Svix
    (&["shpat_", "shpss_", "shpca_", "shppa_"], Plain(32)),                                 // Shopify
    (&["sq0atp-", "sq0csp-"], Dashed(22)),                                                  // Square
    (&["access_token$production$", "access_token$sandbox$"], Escaped(40)),                  // Braintree
    (&["access-production-", "access-development-", "access-sandbox-"], Dashed(36)),        // Plaid
    (&["rzp_live_", "rzp_test_"], Plain(14)),                                               // Razorpay
    (&["pdl_live_apikey_", "pdl_sdbx_apikey_"], Dashed(40)),                                // Paddle
    (&["polar_oat_", "polar_pat_", "polar_at_"], Dashed(20)),                               // Polar
    (&["FLWSECK-", "FLWSECK_TEST-"], Dashed(12)),                                           // Flutterwave
    (&["APP_USR-"], Dashed(50)),                                                            // Mercado Pago
    (&["xnd_production_", "xnd_development_"], Plain(40)),                                  // Xendit
    (&["duffel_live_", "duffel_test_", "shippo_live_", "shippo_test_"], Dashed(40)),        // Duffel, Shippo
    (&["EZAK", "EZTK"], Plain(54)),                                                         // EasyPost
    // Models
    (&["sk-"], Dashed(20)), // OpenAI, Anthropic, OpenRouter, DeepSeek and others
    (&["xai-", "pplx-", "nvapi-", "tvly-", "csk-"], Dashed(20)), // xAI, Perplexity, NVIDIA, Tavily, Cerebras
    (&["hf_", "api_org_", "gsk_", "r8_"], Plain(30)), // Hugging Face, Groq, Replicate
    (&["tgp_v1_", "lsv2_pt_", "lsv2_sk_", "wandb_v1_"], Dashed(40)), // Together, LangSmith, Weights & Biases
    (&["rpa_", "llx-", "apify_api_"], Plain(30)), // RunPod, LlamaCloud, Apify
    (&["fw_", "sk_car_"], Random(20)), // Fireworks, Cartesia
    (&["pa-", "jina_"], Random(40)), // Voyage, Jina
    (&["sk_"], Hex(48)),    // ElevenLabs
    (&["fc-"], Hex(32)),    // Firecrawl
    (&["e2b_"], Hex(40)),   // E2B
    (&["BSA"], Random(27)), // Brave
    // Other services
    (&["lin_api_", "lin_oauth_", "ntn_", "figd_", "figu_"], Dashed(32)), // Linear, Notion, Figma
    (&["secret_"], Exact(43)),                                           // Notion
    (&["PMAK-", "PMAT-"], Dashed(26)),                                   // Postman
    (&["pat-na1-", "pat-na2-", "pat-eu1-"], Dashed(36)),                 // HubSpot
    (&["sl."], Random(90)),                                              // Dropbox
    (&["sl.u."], Dashed(90)),                                            // Dropbox
    (&["sk.eyJ"], Dotted(40)),                                           // Mapbox
    (&["CFPAT-", "tfp_", "fio-u-", "rdme_"], Dashed(40)), // Contentful, Typeform, Frame.io, ReadMe
    (&["p8e-"], Dashed(32)),                              // Adobe
    (&["cnvca"], Dashed(50)),                             // Canva
    (&["unkey_", "zpka_"], Random(20)),                   // Unkey, Zuplo
    (&["tr_prod_", "tr_dev_", "tr_pat_", "signkey-prod-"], Plain(20)), // Trigger.dev, Inngest
    (&["eyJ"], WebToken),
];
