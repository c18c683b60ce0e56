# Checks of what AWS says of the hosts and their surroundings.
imdsv2:
  title: Instance metadata needs a token that no container can get
  severity: high
  promise: nothing-to-take
  scope: account
  modes: [fleet, selection]
  passes: Tokens are required and the hop limit is 1, or metadata is off, on each instance and in each template version that is in use.
  why: With IMDSv1, or a hop limit above 1, only the host's firewall keeps the container from the host's credentials.
  fix: Run `onehost apply` to repair a template. Delete the sandbox of an instance, or terminate the instance if it is blank.
  controls:
    Security Hub: [EC2.8, EC2.170]
    CIS AWS 5.0: ["5.7"]
