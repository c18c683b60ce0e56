#!/bin/bash
# Runs in a sandbox: installs a program with each of apt, pip and npm, and runs it. All come from local files.
set -euo pipefail
cd "$(mktemp -d)"
exec 3>&1 >&2

apt-get update
apt-get install --yes hello
hello --greeting "apt: installed" >&3
dpkg --purge hello

mkdir -p wheel/tool-1.dist-info
echo 'def main(): print("pip: installed")' >wheel/tool.py
printf 'Metadata-Version: 2.1\nName: tool\nVersion: 1\n' >wheel/tool-1.dist-info/METADATA
printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\n' >wheel/tool-1.dist-info/WHEEL
printf '[console_scripts]\npip-tool = tool:main\n' >wheel/tool-1.dist-info/entry_points.txt
: >wheel/tool-1.dist-info/RECORD
python3 -m zipfile --create tool-1-py3-none-any.whl wheel/*
pip install --no-index tool-1-py3-none-any.whl
pip-tool >&3
rm -r /usr/local/bin/pip-tool /usr/local/lib/python3*/dist-packages/tool*

mkdir package
echo '{"name": "tool", "version": "1.0.0", "bin": {"npm-tool": "tool.js"}}' >package/package.json
printf '#!/usr/bin/env node\nconsole.log("npm: installed")\n' >package/tool.js
tar -czf tool.tgz package
npm install --global --offline --no-audit --no-update-notifier ./tool.tgz
npm-tool >&3
rm -r /usr/local/bin/npm-tool /usr/local/lib/node_modules/tool
