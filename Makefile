# Each target is one call of the `hakg` command, and each variable one of its flags. See `make help`.

# DGL's wheels end at Python 3.11. On a newer one, torch runs the graph operations.
PYTHON ?= $(shell for python in python3.11 python3 python3.12 python3.13 python3.14; do \
	$$python -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && echo $$python && break; done)
BIN := .venv/bin
INSTALLED := .venv/installed
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint requirements.lock

TARGETS := table2-datasets fig4 table-comparison fig5 fig-items fig6 fig7 table3-timing table4-ablation \
	table-subgraphs fig8 fig9 fig10 fig11 fig-sweep fig-scaling table-graph-control fig-curves fig-explain \
	table-faithfulness claims tune tune-variants all report

# Values reach the command as they were typed: neither Make nor the shell expands them. In a list, "\ " is a space.
unexport PROFILE DATASETS MODELS FOCUS SEEDS RESULTS SPLIT RATIO RANKING USERS METRICS SWEEP TRIALS JOBS DEVICE \
	SCHEDULER AT_HAND RERUN REUSE CUT MIN_RATING CORE REFIT REPEATS TARGET NAME
space := $(subst ,, )
quote = '$(subst ','\'',$1)'
one = $(if $(value $2),--$1 $(call quote,$(value $2)))
each = $(foreach word,$(subst \$(space),<space>,$(value $2)),--$1 $(call quote,$(subst <space>,$(space),$(word))))
switch = $(if $(filter-out 0 no false,$(value $2)),--$1)
FLAGS = $(call one,profile,PROFILE) $(call each,dataset,DATASETS) $(call each,model,MODELS) $(call one,focus,FOCUS) \
	$(call one,seeds,SEEDS) $(call one,results,RESULTS) $(call one,split,SPLIT) $(call one,ratio,RATIO) \
	$(call one,ranking,RANKING) $(call one,users,USERS) $(call each,metric,METRICS) $(call one,sweep,SWEEP) \
	$(call one,trials,TRIALS) $(call one,jobs,JOBS) $(call one,device,DEVICE) $(call one,scheduler,SCHEDULER) \
	$(call one,cut,CUT) $(call one,min-rating,MIN_RATING) $(call one,core,CORE) $(call switch,refit,REFIT) \
	$(call one,repeats,REPEATS) $(call each,rerun,RERUN) $(call one,reuse,REUSE) $(call switch,at-hand,AT_HAND)

$(foreach name,DATASET MODEL SEED METRIC,$(if $(filter command line,$(origin $(name))),$(error Write $(name)S, not $(name))))

.PHONY: help install $(TARGETS) plan fetch new-baseline check test lint bench publish

help:
	@echo 'Figures and tables, written to results/<profile>/:'
	@echo '  table2-datasets      the datasets'
	@echo '  fig4                 Hit, NDCG and MRR at N = 1 to 15, for every model'
	@echo '  table-comparison     the same at N = 10, with the improvement and its test'
	@echo '  fig5, fig6, fig7     by sparsity, by split ratio, and the embeddings'
	@echo '  fig-items            by the popularity of the held-out item'
	@echo '  table3-timing        parameters and training times'
	@echo '  table4-ablation      ablations of the focus model'
	@echo '  table-subgraphs      time to build the subgraphs'
	@echo '  fig8 fig9 fig10 fig11  HAKG by paths, layers, heads and sizes'
	@echo '  fig-sweep            sweeps of the focus model'
	@echo '  fig-scaling          epoch time against data and size'
	@echo '  table-graph-control  the true graph against a shuffled one and none'
	@echo '  fig-curves           validation score by epoch'
	@echo '  fig-explain          the paths behind a few recommendations'
	@echo '  table-faithfulness   how far a score falls without its top paths'
	@echo '  claims               a verdict on each claim of the paper'
	@echo '  all, report          all of these, and one HTML page of them; with FOCUS=x, those about x'
	@echo 'Other targets:'
	@echo '  tune                 choose settings on validation'
	@echo '  tune-variants        the same for those variants of the focus model that need their own'
	@echo '  plan TARGET=fig4     the runs that a target needs, and the time left'
	@echo '  fetch                download the datasets'
	@echo '  new-baseline NAME=x  write baselines/x.py to start from'
	@echo '  check MODELS=x       test an adapter'
	@echo '  publish              copy the outputs of a profile, and their runs, to docs/results/'
	@echo '  install, test, lint, bench'
	@echo 'Variables (docs/usage.md):'
	@echo '  PROFILE=quick DATASETS="a b" MODELS="a b" FOCUS=hakg SEEDS=3 JOBS=2 DEVICE=cuda RESULTS=results'
	@echo '  SPLIT=temporal RATIO=0.8 CUT=2024-01-31 MIN_RATING=4 CORE=10 REFIT=1 REPEATS=misses'
	@echo '  RANKING=full USERS=1000 METRICS="recall@20" SWEEP=name TRIALS=16'
	@echo '  SCHEDULER=tcp://host:8786 AT_HAND=1 RERUN="a b" REUSE=published'
	@echo 'MODELS also takes the groups paper, references, modern and all. The default is the first two, and yours.'

install: $(INSTALLED)

$(INSTALLED): pyproject.toml requirements.lock
	@test -x $(BIN)/pip || test -n "$(PYTHON)" || { echo 'Python 3.11 or newer is needed. Name one with PYTHON=path.'; exit 1; }
	test -x $(BIN)/pip || "$(PYTHON)" -m venv .venv
	$(PIP) hatchling editables
	$(PIP) --no-build-isolation --editable .
	@touch $@

# The tools of `test` and `lint` are installed when they are first needed.
$(INSTALLED)-%: $(INSTALLED)
	$(PIP) --no-build-isolation --editable '.[$*]'
	@touch $@

$(TARGETS): $(INSTALLED)
	@$(BIN)/hakg reproduce $@ $(FLAGS)

plan: $(INSTALLED)
	@$(BIN)/hakg plan $(call quote,$(or $(value TARGET),all)) $(FLAGS)

fetch: $(INSTALLED)
	@$(BIN)/hakg fetch $(call each,dataset,DATASETS)

new-baseline: $(INSTALLED)
	@$(BIN)/hakg new-baseline $(call quote,$(value NAME))

check: $(INSTALLED)
	@$(BIN)/hakg check $(foreach word,$(value MODELS),$(call quote,$(word)))

publish: $(INSTALLED)
	@$(BIN)/hakg publish docs/results $(call one,profile,PROFILE) $(call one,results,RESULTS)

test: $(INSTALLED)-test
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile

lint: $(INSTALLED)-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: $(INSTALLED)
	@$(BIN)/python -m benchmarks $(call each,dataset,DATASETS) $(call each,only,ONLY)
