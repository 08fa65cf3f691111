# For `snakemake --sdm conda`. Jobs import banditcert itself from the environment that runs Snakemake.
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - pip:
      - cloudpickle==3.1.3
      - filelock==4.7.0
      - huggingface-hub==2.8.0
      - Jinja2==3.1.6
      - lazy-loader==0.6
      - lightgbm==4.7.0
      - loky==3.7.0
      - matplotlib==3.11.2
      - numba==0.68.1
      - numpy==2.4.6
      - pandas==3.1.2
      - pillow==13.0.0
      - pyarrow==27.0.0
      - pydantic==2.14.4
      - PyYAML==6.0.5
      - safetensors==0.8.0
      - scikit-learn==1.9.1
      - scipy==1.17.1
      - seaborn==0.13.2
      - sqlglot==30.41.0
      - tabulate==0.10.0
      - threadpoolctl==3.8.0
      - torch==2.14.1; platform_machine == "x86_64"
      - torch>=2.9; platform_machine != "x86_64"
      - torchvision==0.29.1; platform_machine == "x86_64"
      - torchvision>=0.24; platform_machine != "x86_64"
      - tqdm==4.70.2
      # The benchmarks extra. The workflow leaves out a peer whose line is removed.
      - econml==0.17.1
      - vowpalwabbit==9.11.9
      - vw-estimators==0.2.2
