#!/usr/bin/env bash
: "${URL:?set the repository variable ONEHOST_BINARY_URL}" "${SHA256:?set the repository variable ONEHOST_BINARY_SHA256}"
curl --fail --silent --show-error --location --retry 3 --output "$RUNNER_TEMP/onehost" "$URL"
echo "$SHA256  $RUNNER_TEMP/onehost" | sha256sum --check --quiet
chmod +x "$RUNNER_TEMP/onehost"
found=$("$RUNNER_TEMP/onehost" --version)
if [[ $found != "onehost $VERSION" ]]; then
    echo "This workflow is for onehost $VERSION, and the binary is $found. Generate it again." >&2
    exit 1
fi
