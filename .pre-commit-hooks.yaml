- id: dnsguard
  name: dnsguard
  description: Find the faults in manifests and Corefiles that would take cluster DNS down
  language: rust
  entry: dnsguard check --skip-unrelated
  files: (?i)(\.(ya?ml|json|corefile)|(^|/)corefile)$
  # Helm's templates are not YAML until they are rendered.
  exclude: (^|/)templates/
  # A fault can span files, so one process must see them all.
  require_serial: true
