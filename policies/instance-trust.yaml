# Who may assume the host's role and the image builder's.
- why: EC2 hands the role to an instance through its instance profile.
  Effect: Allow
  Principal:
    Service: ec2.amazonaws.com
  Action: sts:AssumeRole
