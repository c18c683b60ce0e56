# The mapping of checks to these three frameworks is model-labelled.
# No assessor has reviewed it.
SOC 2 2017:
  A1.1: Keeping enough capacity for the load
  C1.2: Destroying confidential data once it is unneeded
  CC2.1: Basing controls on sound information
  CC4.1: Checking that controls work
  CC4.2: Following up on known weaknesses
  CC6.1: Technical barriers around data and systems
  CC6.3: Giving each role only what it needs
  CC6.6: Keeping outside attackers out
  CC6.7: Limiting where data can go
  CC6.8: Keeping unapproved or harmful software out
  CC7.1: Noticing unsafe settings and new flaws
  CC7.2: Watching for unusual activity
  CC8.1: Making only approved changes

ISO 27001:2022:
  A.5.9: Knowing what exists and who owns it
  A.5.15: Rules for who may reach what
  A.5.18: Granting, reviewing and withdrawing permissions
  A.5.33: Keeping records from being lost or falsified
  A.5.36: Checking that your own rules are followed
  A.8.2: Limiting administrative power
  A.8.3: Keeping data from those not entitled
  A.8.6: Matching resources to demand
  A.8.8: Finding and fixing known flaws
  A.8.9: Keeping settings secure and as intended
  A.8.10: Erasing data that is no longer needed
  A.8.12: Stopping data from getting out
  A.8.15: Keeping a record of events
  A.8.16: Watching systems for unusual behaviour
  A.8.19: Controlling which software runs in production
  A.8.20: Protecting and controlling network traffic
  A.8.22: Keeping parts of the network apart
  A.8.23: Limiting which websites can be reached
  A.8.24: Encrypting data and looking after keys
  A.8.32: Making changes through an agreed process

NIST 800-53 r5:
  AC-3: Allowing only approved access
  AC-4: Controlling where data may flow
  AC-6: Granting no more power than is needed
  AC-17(1): Watching and controlling remote access
  AU-9: Keeping audit records from being altered
  AU-12: Producing records of events
  CA-7: Checking controls continually
  CM-2: Keeping to a recorded configuration
  CM-3: Approving and tracking changes to configuration
  CM-6: Setting and checking secure options
  CM-7: Running only the needed functions and ports
  CM-8: Keeping an accurate list of components
  CM-8(3): Finding unapproved components automatically
  RA-7: Acting on risks or knowingly accepting them
  SC-4: Leaking nothing through shared or reused resources
  SC-6: Rationing resources so that none runs out
  SC-7: Controlling traffic at the system's edges
  SC-7(5): Refusing all traffic that is not listed
  SC-7(12): Filtering traffic on each host
  SC-7(21): Walling components off from each other
  SC-28: Protecting stored data
  SC-28(1): Encrypting stored data
  SC-39: Keeping processes apart
  SI-2: Fixing flaws in good time
  SI-4: Watching for attacks and misuse
  SI-7: Detecting tampering with software and data
  SI-14: Starting components clean and discarding them afterwards
