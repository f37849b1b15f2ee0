# Read by packaging/build, from the repository's root.
name: spillway
arch: ${ARCH}
version: ${VERSION}
section: admin
maintainer: The Spillway project
homepage: https://github.com/spillway/spillway
license: Apache-2.0
description: |
  Autoscaler for ECS queue workers and EC2 Spot web tiers
  Holds the controller and the instance agent. Neither is started on installation.
umask: 0o022

contents:
- {src: "${STAGE}/spillway", dst: /usr/bin/spillway, expand: true, file_info: {mode: 0o755}}
- {src: packaging/systemd/*.service, dst: /usr/lib/systemd/system/}

# These may come to hold passwords.
- {dst: /etc/spillway, type: dir}
- {src: packaging/spillway.yaml, dst: /etc/spillway/spillway.yaml, type: config|noreplace, file_info: {mode: 0o640, group: spillway}}
- {src: packaging/spillway.env, dst: /etc/spillway/spillway.env, type: config|noreplace, file_info: {mode: 0o600}}
- {src: packaging/agent.yaml, dst: /etc/spillway/agent.yaml, type: config|noreplace, file_info: {mode: 0o600}}

- {src: "${STAGE}/bash", dst: /usr/share/bash-completion/completions/spillway, expand: true}
- {src: "${STAGE}/fish", dst: /usr/share/fish/vendor_completions.d/spillway.fish, expand: true}
- {src: "${STAGE}/zsh", dst: /usr/share/zsh/vendor-completions/_spillway, expand: true, packager: deb}
- {src: "${STAGE}/zsh", dst: /usr/share/zsh/site-functions/_spillway, expand: true, packager: rpm}

- {src: examples/*.yaml, dst: /usr/share/spillway/examples/}
- {src: "${STAGE}/LICENSES.txt", dst: /usr/share/doc/spillway/copyright, expand: true, packager: deb}
- {src: "${STAGE}/LICENSES.txt", dst: /usr/share/licenses/spillway/LICENSES.txt, expand: true, packager: rpm}

scripts:
  preinstall: packaging/nfpm/preinstall
  postinstall: packaging/nfpm/postinstall
  preremove: packaging/nfpm/preremove

rpm:
  buildhost: spillway

overrides:
  deb:
    depends: [ca-certificates, passwd, procps]
  rpm:
    depends: [ca-certificates, shadow-utils]
