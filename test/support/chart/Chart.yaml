apiVersion: v2
name: greeter
description: A chart for Trimtab's tests, which needs no image unless its hook is on
version: 0.1.0
