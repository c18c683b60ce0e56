# What the runner and the auditor may also do, for `sandbox network`.
- why: The names that sandboxes asked the proxy and the resolver for. Neither log has a request's path or its contents.
  when: proxy
  Sid: SearchEgressLogs
  Effect: Allow
  Action: logs:FilterLogEvents
  Resource: [<log-group/proxy>, "<log-group/proxy>:*", <log-group/queries>, "<log-group/queries>:*"]

- why: Look-ups may be missing if the query log has not been attached all the while. Listings take no resource.
  when: proxy
  Sid: FindQueryLog
  Effect: Allow
  Action: [route53resolver:ListResolverQueryLogConfigAssociations, route53resolver:ListResolverQueryLogConfigs]
  Resource: "*"
  Condition:
    StringEquals:
      aws:RequestedRegion: <region>

- why: Its tags say whether it is the fleet's.
  when: proxy
  Sid: KnowQueryLog
  Effect: Allow
  Action: route53resolver:ListTagsForResource
  Resource: arn:<partition>:route53resolver:<region>:<account>:resolver-query-log-config/*
