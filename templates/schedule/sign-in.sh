#!/usr/bin/env bash
export AWS_WEB_IDENTITY_TOKEN_FILE=$RUNNER_TEMP/token AWS_ROLE_SESSION_NAME=github-$GITHUB_RUN_ID
fetch_token() {
    curl --fail --silent --show-error --retry 3 --get --data-urlencode "audience=$AUDIENCE" \
        --header "Authorization: Bearer $ACTIONS_ID_TOKEN_REQUEST_TOKEN" "$ACTIONS_ID_TOKEN_REQUEST_URL" |
        jq --exit-status --join-output .value >"$RUNNER_TEMP/token.new" &&
        mv "$RUNNER_TEMP/token.new" "$AWS_WEB_IDENTITY_TOKEN_FILE"
}
# Without a token onehost still runs, so that it can report having no credentials.
fetch_token || echo "GitHub gave no OIDC token." >&2
# A token lasts minutes and a session an hour, so a longer job needs a fresh token to renew it with.
(while sleep 120; do fetch_token || true; done) &>/dev/null &
renewal=$!
trap 'kill "$renewal"' EXIT
