# What the runner and the auditor may also do, for `sandbox network`.
- why: The names that sandboxes asked the proxy and the resolver for. Neither log has a request's path or its contents.
  when: proxy
  Sid: SearchEgressLogs
  Effect: Allow
  Action: logs:FilterLogEvents
  Resource: [<log-group/proxy>, "<log-group/proxy>:*", <log-group/queries>, "<log-group/queries>:*"]
