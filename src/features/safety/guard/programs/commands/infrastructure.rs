//! Clouds, clusters and buckets.

use super::Table;
use crate::features::safety::guard::rules::Id::{
    BlindApply, DeleteObjects, Destroy, ForgetState, SyncRemote,
};

#[rustfmt::skip]
pub const TABLE: Table = &[
    ("terraform tofu terragrunt", &[
        (Destroy, "destroy|destroy-all"),
        (Destroy, "apply -destroy"),
        (Destroy, "run-all|run|stack .. destroy"),
        (BlindApply, "apply|apply-all -auto-approve|--yes|--non-interactive|--terragrunt-non-interactive"),
        // A saved plan is applied without a question.
        (BlindApply, "apply *plan*|*.out"),
        (BlindApply, "run-all|run|stack .. apply"),
        (ForgetState, "state rm|push"),
        (ForgetState, "workspace delete"),
    ]),
    ("pulumi", &[
        (Destroy, "destroy|down|dn"),
        (BlindApply, "up|update -y|--yes|-f|--skip-preview"),
        (ForgetState, "stack rm"),
        (ForgetState, "state delete"),
    ]),
    ("cdk aws-cdk cdktf cdktf-cli", &[(Destroy, "destroy"), (BlindApply, "deploy --require-approval=never|--auto-approve|--yes")]),
    ("sam", &[(Destroy, "delete"), (BlindApply, "deploy --no-confirm-changeset")]),
    ("serverless sls sst", &[(Destroy, "remove")]),
    ("azd", &[(Destroy, "down")]),
    ("amplify", &[(Destroy, "delete"), (Destroy, "env remove")]),
    ("vagrant", &[(Destroy, "destroy")]),

    ("kubectl oc k", &[
        (Destroy, "delete --all|-A|--all-namespaces"),
        // A controller makes a pod again, and a job is over.
        (Destroy, "delete !pod|pods|po|pod/*|pods/*|job|jobs|job/*"),
        (Destroy, "delete-project|drain"),
        (Destroy, "replace --force"),
        (BlindApply, "apply --prune"),
    ]),
    ("helm", &[(Destroy, "uninstall|delete|del|un")]),
    ("helmfile skaffold", &[(Destroy, "destroy|delete")]),
    ("kind minikube", &[(Destroy, "delete")]),
    ("k3d", &[(Destroy, "cluster delete|rm")]),
    ("eksctl kops", &[(Destroy, "delete")]),
    ("kubeadm talosctl", &[(Destroy, "reset")]),
    ("argocd", &[(Destroy, "app|appset delete"), (BlindApply, "app sync --prune")]),
    ("flux istioctl", &[(Destroy, "uninstall|delete")]),
    ("nomad", &[(Destroy, ".. stop -purge")]),
    ("vault", &[(Destroy, "secrets disable"), (Destroy, "kv destroy"), (Destroy, "kv metadata delete")]),

    ("aws", &[
        (DeleteObjects, "s3 rb|rm"),
        (DeleteObjects, "s3api delete-bucket|delete-object|delete-objects"),
        (SyncRemote, "s3 sync --delete"),
        (Destroy, "* delete-*|terminate-*|batch-delete-*|purge-queue|schedule-key-deletion !s3|delete-message*|delete-tags"),
    ]),
    ("gcloud", &[
        (DeleteObjects, "storage rm"),
        (DeleteObjects, "storage buckets delete"),
        (SyncRemote, "storage rsync --delete-unmatched-destination-objects"),
        (Destroy, ".. delete|destroy !config|list|describe|read"),
    ]),
    ("gsutil", &[(DeleteObjects, "rm|rb"), (SyncRemote, "rsync -d !-n")]),
    ("az", &[
        (DeleteObjects, "storage .. delete|delete-batch|remove"),
        (SyncRemote, "storage blob sync !--delete-destination=false"),
        (Destroy, ".. delete|purge !config|list|show"),
        (BlindApply, "deployment .. create --mode=complete"),
    ]),
    ("azcopy", &[(DeleteObjects, "rm|remove"), (SyncRemote, "sync --delete-destination")]),
    ("rclone", &[(DeleteObjects, "purge|delete|deletefile|cleanup !-n"), (SyncRemote, "sync|bisync !-n")]),
    ("s3cmd s5cmd", &[(DeleteObjects, "rb|rm|del"), (SyncRemote, "sync --delete-removed|--delete")]),
    ("mc mcli", &[(DeleteObjects, "rb|rm"), (SyncRemote, "mirror --remove")]),
    ("lftp", &[(SyncRemote, ".. *--delete* !*--dry-run*")]),
    ("restic borg", &[(DeleteObjects, "forget|delete|prune !-n")]),

    ("doctl hcloud linode-cli scw oci openstack civo vultr-cli", &[(Destroy, ".. delete|rm|terminate !list|get|context")]),
    ("fly flyctl", &[(Destroy, "destroy"), (Destroy, "* destroy|delete"), (Destroy, "volumes|volume|vol|machine|machines rm|remove")]),
    ("heroku", &[(Destroy, "destroy|*:destroy|apps:delete|addons:remove")]),
    ("wrangler", &[
        (DeleteObjects, "r2|kv|kv:* .. delete"),
        (Destroy, "delete"),
        (Destroy, "d1|pages|queues|vectorize|hyperdrive .. delete"),
    ]),
    ("vercel vc", &[(Destroy, "remove|rm"), (Destroy, "project|projects|domains rm|remove")]),
    ("netlify ntl", &[(Destroy, "sites:delete")]),
    ("railway", &[(Destroy, "delete|down"), (Destroy, "volume|environment delete")]),
    ("supabase", &[(Destroy, "projects|branches delete"), (DeleteObjects, "storage rm")]),
    ("docker", &[(Destroy, "stack rm|remove|down")]),
];
