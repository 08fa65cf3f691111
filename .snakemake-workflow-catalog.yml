# For Snakemake's workflow catalogue. The Snakefile is at the top level, and needs the package: see README.md.
usage:
  mandatory-flags:
    desc: Install the package first, with `pip install .`. With no further config, the workflow runs on embedded data.
    flags:
  software-stack-deployment:
    conda: true
    apptainer: false
    apptainer+conda: false
  report: true
