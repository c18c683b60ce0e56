# On-demand Linux list prices in US dollars, for the estimates of `plan` and `usage`. They were taken from third
# parties' copies and not from AWS's price list. Most other regions cost more.
as_of: "2026-12"
region: us-east-1

# By the key that a kind of resource gives for its charge.
resource_hour:
  # $0.10 a month for the alarm, and $0.30 for its metric.
  alarm: 0.000548
  endpoint_zone: 0.01
  load_balancer: 0.0225
  nat_gateway: 0.045
  public_address: 0.005
  # $1 a month.
  signing_key: 0.00137
  transit_attachment: 0.05

gp3_gib_month: 0.08

# By family, for the size `large`. A family that is not here is shown without a price.
large_instance_hour:
  m6g: 0.077
  m6i: 0.096
  m7g: 0.0816
  m7i: 0.1008
  m7i-flex: 0.09576
  t3: 0.0832
  t4g: 0.0672
