//! Registries and code hosts.

use super::Table;
use crate::features::safety::guard::rules::Id::{DeleteRepository, ExposeRepository, Publish, Unpublish};

#[rustfmt::skip]
pub const TABLE: Table = &[
    ("npm pnpm yarn bun", &[
        (Publish, "publish !--registry=http://localhost*|--registry=http://127.0.0.1*"),
        (Publish, "npm publish"),
        (Publish, "workspace|workspaces .. publish"),
        (Unpublish, "unpublish|deprecate"),
        (Unpublish, "dist-tag rm"),
        (ExposeRepository, "access .. public|status=public"),
    ]),
    ("lerna changeset jsr deno vsce ovsx expo eas", &[(Publish, "publish|submit"), (Unpublish, "unpublish")]),
    ("semantic-release release-it np", &[(Publish, "!-d|--preview|--noop|--version|--print|--release-version|--changelog")]),
    ("nx", &[(Publish, "release publish")]),
    ("cargo", &[
        (Publish, "publish !-n"),
        (Publish, "release -x|--execute"),
        (Publish, "workspaces|ws publish"),
        (Unpublish, "yank !--undo"),
    ]),
    ("wasm-pack maturin poetry uv pdm hatch flit rye", &[(Publish, "publish|upload")]),
    ("twine anaconda cabal stack", &[(Publish, "upload !--repository-url=http://localhost*|--repository-url=http://127.0.0.1*")]),
    ("setup.py", &[(Publish, ".. upload")]),
    ("gem", &[(Publish, "push !--host=http://localhost*|--host=http://127.0.0.1*"), (Unpublish, "yank")]),
    ("rake", &[(Publish, "release")]),
    ("mix", &[(Unpublish, "hex.publish --revert"), (Publish, "hex.publish"), (Unpublish, "hex.retire")]),
    ("dotnet", &[(Publish, "nuget push !-s=/*|-s=./*|--source=/*|--source=./*"), (Unpublish, "nuget delete")]),
    ("nuget choco", &[(Publish, "push"), (Unpublish, "delete")]),
    ("mvn mvnw", &[(Publish, ".. deploy|deploy:deploy*|release:perform !-DaltDeploymentRepository=*:file:*|-DaltDeploymentRepository=*//localhost*|-Durl=file:*")]),
    ("gradle gradlew sbt", &[(Publish, ".. publish|*:publish|publishPlugins|publishSigned|publishToSonatype|*ToMavenCentral* !-m|tasks|help")]),
    ("dart flutter", &[(Publish, "pub publish !-n")]),
    ("pod", &[(Publish, "trunk push"), (Unpublish, "trunk delete|deprecate")]),
    ("goreleaser", &[(Publish, "release !--snapshot|--skip=*publish*|--skip-publish")]),
    ("docker podman nerdctl buildah", &[
        (Publish, "push !localhost*|127.0.0.1*"),
        (Publish, "image|manifest|compose push !localhost*|127.0.0.1*"),
        (Publish, "build|buildx --push !localhost*|127.0.0.1*"),
    ]),
    ("helm", &[(Publish, "push")]),
    ("gh glab", &[
        (DeleteRepository, "repo delete"),
        (DeleteRepository, "api -X=DELETE|--method=DELETE|-XDELETE"),
        (ExposeRepository, "repo edit|update --visibility=public"),
        (ExposeRepository, "repo create|new --public"),
        (ExposeRepository, "gist create|new -p|--public"),
        (ExposeRepository, "api .. private=false|visibility=public -X=PATCH|--method=PATCH|-XPATCH|-X=PUT"),
        (Publish, "release create|new !-d|--draft"),
        (Publish, "release edit --draft=false"),
        (Unpublish, "release delete|delete-asset"),
    ]),
    ("glab", &[(DeleteRepository, "project delete")]),
    ("hub", &[(DeleteRepository, "delete")]),
    ("tea hf huggingface-cli", &[(DeleteRepository, "repo|repos delete|rm")]),
];
