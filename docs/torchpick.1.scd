torchpick(1)

# NAME

torchpick - install the PyTorch build that really runs on a machine, and prove it

# SYNOPSIS

*torchpick* _COMMAND_ [_OPTION_...] [_OPERAND_...]

*torchpick* *--help* | *--version*

# DESCRIPTION

torchpick chooses the newest PyTorch build that fits a machine's GPUs, driver,
platform and Python. It checks the wheels, installs them, and runs kernels in
the result. Where it cannot know the GPUs it does not guess: it stops and says
which options would settle it.

A _SPEC_ is a requirement such as *torch==2.14.1* or *torchvision*. No _SPEC_
means *torch*.

Results go to standard output and progress to standard error. *--version* also
gives the date of the built-in records of builds and GPUs.

# COMMANDS

*install* [_SPEC_...]
	Detect, choose, check, install and probe. An installed torch that fits
	is kept. Packages outside torch's family are handed to uv or pip.

*explain* [_SPEC_...]
	Show the build that *install* would choose in an empty environment, and
	why each rival lost.

*detect*
	Describe this machine. With *--json*, as one line that *--machine* reads.

*inspect* _WHEEL_...
	Show what a wheel holds. _WHEEL_ is a path, a URL or name==version.

*diff* _WHEEL_ _WHEEL_
	Show what changed between two wheels.

*probe*
	Run kernels in the installed torch.

*doctor*
	Audit the environment, probe it, and name the fix for each fault.

*run* -- _COMMAND_...
	Run pip or uv so that it can choose only builds that fit. If torch
	changed, audit and probe afterwards.

*export* *--format* _FORMAT_ [_SPEC_...]
	Print the plan for another tool.

*download* *-d* _DIR_ [_SPEC_...]
	Save checked wheels for a machine with no network.

*cache* dir|size|prune|clean
	Print the cache's folder or its size, remove what is stale, or empty it.

*completion* bash|zsh|fish
	Print a shell's completion script.

# OPTIONS

Options follow the command, as *--name* _value_ or *--name*=_value_.
*torchpick* _COMMAND_ *--help* lists those that a command takes.

## Hardware

Without these, the target is this machine.

*--gpu* _GPU_
	A GPU to run on: a name (RTX 4090, rtx4090, or as nvidia-smi prints it),
	a compute capability (8.9, sm_89), or a capability and all later ones
	(7.5+). Repeat it, or separate GPUs with commas.

*--driver* _VERSION_
	The NVIDIA driver: 580.95.05, or a branch such as 580.

*--machine* _FILE_
	Machines as *detect --json* wrote them, one a line. Repeatable. One build
	is chosen for all of them.

*--cpu*
	The CPU build; no GPU is expected.

*--or-cpu*
	The CPU build where no GPU is known or no build fits. It never covers a
	broken driver, and never replaces an installed GPU build.

*--backend* _NAME_
	One backend, such as cu126, rocm7.2, xpu or cpu. If a GPU is known, the
	backend must fit it.

## Python

*--python* _PATH_
	The interpreter, or its environment's folder. The default is the first of
	UV_PYTHON, VIRTUAL_ENV, a CONDA_PREFIX other than base, ./.venv and
	python3. *run* takes its command's interpreter.

*--python-version* _VERSION_
	Plan for another Python, such as 3.12.

*--platform* _PLATFORM_
	Plan for linux-x86_64, linux-aarch64, windows-x86_64 or macos-arm64.

*--glibc* _VERSION_
	Plan for another glibc. The default for another machine is 2.28.

## Sources

*--torch-index* _URL_
	PyTorch's index: the folder above cu126/. The default is
	https://download.pytorch.org/whl.

*--index-url* _URL_
	The general index, for torch's dependencies. The default is the one that
	pip would use.

*--find-links* _DIR_
	A folder of wheels, or the URL of a page of them. Repeatable.

*--offline*
	Use no network.

*--channel* stable|test|nightly
	The release channel. The default is stable.

*--no-cache*
	Neither read nor fill the cache.

## Output

*--json*
	Print the result, or the error, as one line of JSON.

*-q*, *--quiet*
	Print no progress and no notes.

*-v*, *--verbose*
	Print details, and where each setting came from.

*-h*, *--help*
	Print the command's options, with examples.

## Installing

*-r*, *--requirement* _FILE_
	Install from a requirements file. Repeatable.

*--venv* _DIR_
	Use this virtual environment; *install* makes it if it is absent. Also for
	*probe* and *doctor*.

*--dry-run*
	Print the plan, and change nothing.

*-U*, *--upgrade*
	Take the newest build, even if the installed one fits.

*--replace*
	Replace a torch that is no official build, and override the pins of
	installed packages.

*--repair*
	Fix what *doctor* finds.

*--break-system-packages*
	Install into a Python that the system manages.

*--compile*
	Write bytecode for every module.

*--no-probe*
	Do not import torch or run kernels. Also for *doctor* and *run*.

## Probing

*--full*
	Also try the three allocators and torch.compile.

*--repeat* _N_
	Run each test _N_ times, in fresh processes.

## Wheels and plans

*--verify*
	For *inspect*: read every byte, and check it against RECORD.

*--libraries*
	For *inspect* and *diff*: read the libraries of a remote wheel, however
	large.

*--format* pylock|requirements|constraints|uv|index-url
	For *export*: what to print.

*-d*, *--dest* _DIR_
	For *download*: the folder for the wheels.

# ENVIRONMENT

Each of these stands for the option of the same name, in the commands that take
it. An option that is typed outranks its variable. An empty variable is unset,
and a flag's variable takes 1 or 0.

	TORCHPICK_GPU, TORCHPICK_DRIVER, TORCHPICK_MACHINE, TORCHPICK_CPU,
	TORCHPICK_OR_CPU, TORCHPICK_BACKEND, TORCHPICK_PYTHON,
	TORCHPICK_PYTHON_VERSION, TORCHPICK_PLATFORM, TORCHPICK_GLIBC,
	TORCHPICK_TORCH_INDEX, TORCHPICK_INDEX_URL, TORCHPICK_FIND_LINKS,
	TORCHPICK_OFFLINE, TORCHPICK_CHANNEL, TORCHPICK_NO_CACHE, TORCHPICK_JSON,
	TORCHPICK_QUIET, TORCHPICK_VERBOSE

*TORCHPICK_DEADLINE*
	Seconds to wait for the driver, a probe or a silent server, in place of
	the built-in limits.

*CUDA_VISIBLE_DEVICES*
	Only the GPUs that it shows are served and probed.

*PIP_INDEX_URL*, *UV_DEFAULT_INDEX*, *UV_INDEX_URL*
	The general index. pip.conf is read too, for this and for pip's settings
	below.

*PIP_FIND_LINKS*, *PIP_NO_INDEX*, *PIP_CONSTRAINT*, *PIP_TIMEOUT*, *PIP_RETRIES*
	As for pip.

*PIP_CERT*, *SSL_CERT_FILE*, *REQUESTS_CA_BUNDLE*, *CURL_CA_BUNDLE*, *SSL_CERT_DIR*
	The certificates to trust. The default is the system's CA store.

*PIP_CLIENT_CERT*, *SSL_CLIENT_CERT*
	A client certificate with its key.

*PIP_PROXY*, *https_proxy*, *http_proxy*, *all_proxy*, *no_proxy*
	The proxy.

*NETRC*
	The file of logins. The default is ~/.netrc.

*XDG_CACHE_HOME*
	The cache is its folder torchpick. The default is ~/.cache/torchpick.

*NO_COLOR*
	No colour, even on a terminal.

# EXIT STATUS

*0*
	Done.

*1*
	A failure that no other status covers.

*2*
	Wrong usage.

*3*
	No build fits, or the target is unknown.

*4*
	The network or an index failed.

*5*
	A wheel was refused.

*6*
	The environment fails *probe* or *doctor*.

*7*
	The NVIDIA driver is missing or broken.

*run* passes on its command's status.

# EXAMPLES

Install into a new virtual environment:

	torchpick install --venv .venv torch torchvision

Ask what another machine would get:

	torchpick explain --gpu 'GTX 1060' --driver 580.95.05

Install a package that depends on torch:

	torchpick run -- pip install sentence-transformers

Fetch wheels for a machine with no network, and install them there:

	torchpick download -d wheels --machine machine.json++
torchpick install --offline --find-links wheels
