# Read after config/paper.yaml: local copies of the data, and the departures that they force.
sources:
  mnist: {path: data/mnist, reference: data/reference/results_MNIST.csv}
  fashion-mnist: {path: data/fashion-mnist, reference: data/reference/results_FashionMNIST.csv}
  emnist: {path: data/emnist47, title: EMNIST stand-in (ByMerge), reference: data/reference/results_EMNIST.csv}
  cifar100:
    path: data/cifar100
    weights: timm/resnet50.a1_in1k
    reference: data/reference/results_CIFAR_2023.csv
  # As in the authors' rerun of 2026.
  cifar100-224:
    path: data/cifar100
    title: CIFAR-100 at 224 px
    label_column: fine_label
    features: resnet50
    image_size: 224
    weights: timm/resnet50.a1_in1k
    reference: data/reference/results_CIFAR.csv
  # For the leaderboard. The nulls undo the paper's settings, which are for images, in favour of those for a table's size.
  covertype:
    path: data/tables/covertype.parquet
    title: Covertype
    optimiser: {epochs: null, learning_rate: null}
    logger: {fraction: null, epochs: null}
  satimage:
    path: data/tables/satimage.parquet
    title: Satimage
    optimiser: {epochs: null, learning_rate: null}
    logger: {fraction: null, epochs: null}
